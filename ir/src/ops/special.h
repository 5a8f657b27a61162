// Functions that composites, slopes and samplers share. Each takes f32 or f64.
#pragma once

#include <weft/array.h>

#include <vector>

namespace weft::ir {

/// The coefficients start with the constant term, and there are at least two.
Array polynomial(const Array& x, const std::vector<double>& coefficients);

/// The slope of tanh. Unlike 1 - tanh(x)^2, it and its own slope keep their digits in the tails.
Array tanh_slope(const Array& x);
/// Likewise for the sigmoid.
Array sigmoid_slope(const Array& x);

/// The standard normal's density.
Array normal_density(const Array& x);
/// For x >= 0, the standard normal's mass beyond `x` over its density at `x`. Both vanish in the
/// tail, but this falls only as 1 / x.
Array mills_ratio(const Array& x);

}  // namespace weft::ir
