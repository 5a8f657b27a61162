// Transcendental functions of f32, as inline vector code.
//
// Each is within 4 ULP over its whole range, with and without FMA (docs/accuracy.md), and a lane's
// result depends on that lane alone. The polynomials are minimax fits of the error of the function
// they are part of, printed by scripts/fit_polynomials.py.
#pragma once

#include "backends/src/kernel/builder.h"

namespace weft::backends::scalar {

// exponential.cpp
Term exp(Term x);
/// Cheaper than exp, for x in [-80, 0] when only the absolute error matters.
Term exp_of_negative(Term x);
Term expm1(Term x);
Term tanh(Term x);
Term sigmoid(Term x);

// logarithm.cpp
Term log(Term x);
/// Cheaper than log, for x that is positive, finite and normal.
Term log_of_normal(Term x);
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

}  // namespace weft::backends::scalar
