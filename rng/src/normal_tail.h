#pragma once

#include <weft/array.h>

namespace weft::random {

/// The standard normal's quantile `u` within (low, high), in f32 or f64, for an interval on one
/// side of zero that is far out, or narrow, or both.
Array tail_quantile(const Array& u, const Array& low, const Array& high);

}  // namespace weft::random
