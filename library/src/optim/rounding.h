#pragma once

#include <weft/array.h>

#include <cstdint>

namespace weft::library {

/// The half-precision `x` plus the f32 `change`, rounded to one of the two floats around the sum
/// with the chances that make it right on average. Changes too small to move `x` then still add up.
///
/// The choice is a hash of the scalar `step`, of `leaf` and of each element's position.
Array unbiased_sum(const Array& x, const Array& change, const Array& step, std::uint64_t leaf);

}  // namespace weft::library
