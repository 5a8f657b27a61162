// Reordering the entries of one axis, in a different way for each index of the axes before it.
#pragma once

#include "backends/src/machine/vocabulary.h"

namespace weft::backends {

/// result[b..., i, w...] = x[b..., positions[b..., i], w...], with positions clamped.
Array take_in_rows(const Array& x, const Array& positions);

/// result[b..., positions[b..., i]] = x[b..., i], where each row of positions is a permutation.
Array permute_rows(const Array& x, const Array& positions);

}  // namespace weft::backends
