// The gamma function's family, which special functions and samplers share.
#pragma once

#include <absl/functional/function_ref.h>
#include <weft/array.h>

namespace weft::ir {

// These take f32 or f64, and have accurate derivatives.

Array log_gamma(const Array& x);
/// Order 0 is the digamma function.
Array polygamma(int order, const Array& x);

// The rest take f64.

/// y - log(1 + y) and exp(y) - 1 - y, which keep their digits near 0.
Array log_excess(const Array& y);
Array exp_excess(const Array& y);

/// log(x^a exp(-x) / Gamma(a)), whose large terms are never formed.
Array log_gamma_kernel(const Array& a, const Array& x);

/// The integral over t > 0 of an `f` that falls from the start, at least as exp(-t / width) does
/// in the end. `f` is given the points along a new first axis.
Array integrate_tail(const Array& width, std::int64_t points,
                     absl::FunctionRef<Array(const Array&)> f);

/// The gamma distribution's mass below `x`, or above it.
Array gamma_mass(const Array& a, const Array& x, bool above);
/// How fast log(x) must grow with `a`, for the mass below `x` to stay as it is.
Array gamma_quantile_slope(const Array& a, const Array& log_x);

}  // namespace weft::ir
