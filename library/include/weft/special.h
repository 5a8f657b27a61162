// Special functions of real numbers, as scipy.special defines them. Outside its domain each gives
// NaN. Half types compute in f32 and round once.
#pragma once

#include <weft/array.h>

namespace weft {

/// log |Gamma(x)|, its derivative, and the derivative of that to a further `order`.
WEFT_API Array lgamma(const Operand& x);
WEFT_API Array digamma(const Operand& x);
WEFT_API Array polygamma(int order, const Operand& x);

/// 1 - erf(x), and that times exp(x^2).
WEFT_API Array erfc(const Operand& x);
WEFT_API Array erfcx(const Operand& x);
/// The standard normal's mass below `x`, its logarithm, and its inverse.
WEFT_API Array ndtr(const Operand& x);
WEFT_API Array log_ndtr(const Operand& x);
WEFT_API Array ndtri(const Operand& p);

/// The mass below `x`, and above it, of the gamma distribution with shape `a`.
WEFT_API Array gammainc(const Operand& a, const Operand& x);
WEFT_API Array gammaincc(const Operand& a, const Operand& x);
/// The mass below `x` of the beta distribution.
WEFT_API Array betainc(const Operand& a, const Operand& b, const Operand& x);

/// The modified Bessel functions of the first kind, times exp(-|x|).
WEFT_API Array i0e(const Operand& x);
WEFT_API Array i1e(const Operand& x);

/// x log(y) and x log(1 + y), but 0 where `x` is 0.
WEFT_API Array xlogy(const Operand& x, const Operand& y);
WEFT_API Array xlog1py(const Operand& x, const Operand& y);
/// log(p / (1 - p)), the inverse of `sigmoid`.
WEFT_API Array logit(const Operand& p);

WEFT_INTEGER_AFTER(polygamma)

}  // namespace weft
