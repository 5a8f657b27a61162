// Reordering the entries of one axis, in a different way for each index of the axes before it.
#pragma once

#include "backends/src/machine/vocabulary.h"

namespace weft::backends {

/// result[b..., i, w...] = x[b..., positions[b..., i], w...], with positions clamped.
Array take_in_rows(const Array& x, const Array& positions);

/// result[b..., positions[b..., i]] = x[b..., i], where each row of positions is a permutation.
Array permute_rows(const Array& x, const Array& positions);

/// Integers in the same order as `x`, with NaN last and -0 equal to +0.
Array sort_keys(const Array& x);

struct Ranks {
  std::int64_t begin, end;
};

/// Those that the users of an argsort read, which are all that need to be in order.
Ranks ranks_read(const std::vector<const Equation*>& users, int axis, std::int64_t length);

}  // namespace weft::backends
