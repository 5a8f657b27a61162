// Transcendental functions of f64, as inline vector code.
//
// Each is within 2 ULP over its whole range, with and without FMA (docs/accuracy.md), and a lane's
// result depends on that lane alone. scripts/fit_double_polynomials.py prints the polynomials.
#pragma once

#include "backends/src/kernel/scalar/idioms.h"

namespace weft::backends::wide {

using namespace scalar;

/// A number with twice the digits: the unrounded sum of the two.
struct Pair {
  Term high, low;
};

// exponential.cpp

/// The first term must be zero, or have no lower exponent than the second.
Pair exact_sum(Term larger, Term smaller);
/// For factors below 2^995.
Pair exact_product(Term x, Term y);

/// ln 2, with a first part whose product with any exponent is exact.
inline constexpr double kLn2High = 0x1.62e42fefa2p-1, kLn2Low = 0x1.9ef35793c7673p-41;

Term exp(Term x);
/// Slower than exp, and exact if the result can be.
Term exp_of_pair(const Pair& x);
Term expm1(Term x);
Term tanh(Term x);
Term sigmoid(Term x);

// logarithm.cpp

Term log(Term x);
/// For x that is positive, finite and normal, and before the last rounding.
Pair log_of_normal(Term x);
Term log1p(Term x);
Term pow(Term x, Term y);

// trigonometry.cpp

Term sin(Term x);
Term cos(Term x);
Term tan(Term x);
Term atan2(Term y, Term x);

// error_function.cpp

Term erf(Term x);
Term erf_inv(Term x);

}  // namespace weft::backends::wide
