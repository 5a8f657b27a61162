// The small pieces that the inline maths is written with.
#pragma once

#include <initializer_list>
#include <limits>

#include "backends/src/kernel/builder.h"

namespace weft::backends::scalar {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// `number`, in the dtype of `like`.
Term constant(Term like, const detail::Scalar& number);
/// A float's bits, or a signed integer's, as an unsigned integer.
Term bits_of(Term x);

Term magnitude(Term x);
Term square_root(Term x);
Term round_down(Term x);
Term round_up(Term x);
Term round_to_even(Term x);
Term has_sign_bit(Term x);
/// `size`, which must have its sign bit clear, with the sign of `sign`.
Term with_sign_of(Term size, Term sign);
/// Each is one x86 instruction, and lets a NaN through.
Term at_most(Term x, double limit);
Term at_least(Term x, double limit);

/// The nearest integer to a product, both as a float and in the low bits of its bits.
struct Rounded {
  Term value;
  Term bits;  // value + bias, after a run of zeros
};
/// For a product below 2^21 in size.
Rounded round_product(Term x, double factor, int bias = 0);
/// The power of two whose biased exponent is in the low bits. It must be normal.
Term float_with_exponent(Term bits);

/// Coefficients start with the constant term.
using Coefficients = std::initializer_list<double>;
/// The fewest instructions, in one chain.
Term horner(Term x, Coefficients coefficients);
/// A few more, in a tree: for long polynomials, where latency matters.
Term estrin(Term x, Coefficients coefficients);
/// x + x^3 P(x^2), which keeps the sign of a zero.
Term odd_polynomial(Term x, Coefficients coefficients);

/// `usual` where x is positive and finite, and otherwise the logarithm of x.
Term with_log_limits(Term x, Term usual);
/// x^y, given |x|^y.
Term with_power_limits(Term x, Term y, Term power);

/// Computes in f64 and rounds to the operands' dtype.
Term call_libm(LibmFunction function, Term x);
Term call_libm(LibmFunction function, Term x, Term y);

/// choose(is_rare, rare(), usual), but `rare()` runs only if some lane needs it.
Term patch(Term usual, Term is_rare, absl::FunctionRef<Term()> rare);

}  // namespace weft::backends::scalar
