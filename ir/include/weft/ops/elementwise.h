// Ops on each element. Those that need a float take integers as f32, or as f64 if 64 bits wide.
#pragma once

#include <weft/array.h>

namespace weft {

/// Converts each element. A float saturates into an integer, with NaN as 0; integers wrap.
WEFT_API Array astype(const Operand& x, DType dtype);
/// Reads the same bits as another dtype of the same width.
WEFT_API Array bitcast(const Operand& x, DType dtype);
/// `x`, with a derivative of zero.
WEFT_API Array stop_gradient(const Operand& x);
/// `a` where the condition is not zero, and `b` elsewhere.
WEFT_API Array where(const Operand& condition, const Operand& a, const Operand& b);

/// Arithmetic. Integers wrap; on bool, `add` is "or" and `multiply` is "and".
WEFT_API Array negative(const Operand& x);
WEFT_API Array add(const Operand& a, const Operand& b);
WEFT_API Array subtract(const Operand& a, const Operand& b);
WEFT_API Array multiply(const Operand& a, const Operand& b);
WEFT_API Array square(const Operand& x);
/// True division: the result is a float.
WEFT_API Array divide(const Operand& a, const Operand& b);
/// The quotient rounded down, and what is left, with the sign of `b`. An integer over 0 gives 0.
WEFT_API Array floor_divide(const Operand& a, const Operand& b);
WEFT_API Array remainder(const Operand& a, const Operand& b);
/// A small, whole exponent that is a C++ number becomes multiplications.
WEFT_API Array power(const Operand& base, const Operand& exponent);
/// The same, under its name in <cmath>.
WEFT_API Array pow(const Operand& base, const Operand& exponent);
/// 1 / x.
WEFT_API Array reciprocal(const Operand& x);

/// The magnitude, with slope 0 at 0; and `x` divided by it, which is 0 at 0.
WEFT_API Array abs(const Operand& x);
WEFT_API Array sign(const Operand& x);
/// These keep NaN, and share the derivative evenly at a tie.
WEFT_API Array maximum(const Operand& a, const Operand& b);
WEFT_API Array minimum(const Operand& a, const Operand& b);
WEFT_API Array clip(const Operand& x, const Operand& low, const Operand& high);

/// Whole numbers in the same dtype: down, up, toward zero, and nearest with halves to even.
WEFT_API Array floor(const Operand& x);
WEFT_API Array ceil(const Operand& x);
WEFT_API Array trunc(const Operand& x);
WEFT_API Array round(const Operand& x);

/// As in <cmath>, for real and complex operands; `rsqrt` is 1 / sqrt(x).
WEFT_API Array sqrt(const Operand& x);
WEFT_API Array rsqrt(const Operand& x);
WEFT_API Array exp(const Operand& x);
WEFT_API Array expm1(const Operand& x);
WEFT_API Array log(const Operand& x);
WEFT_API Array log1p(const Operand& x);
WEFT_API Array log2(const Operand& x);
WEFT_API Array log10(const Operand& x);
WEFT_API Array sin(const Operand& x);
WEFT_API Array cos(const Operand& x);
WEFT_API Array tan(const Operand& x);
WEFT_API Array sinh(const Operand& x);
WEFT_API Array cosh(const Operand& x);
WEFT_API Array tanh(const Operand& x);
WEFT_API Array asinh(const Operand& x);
WEFT_API Array acosh(const Operand& x);
WEFT_API Array atanh(const Operand& x);

/// As in <cmath>, for real operands; `erf_inv` is the inverse of `erf`.
WEFT_API Array asin(const Operand& x);
WEFT_API Array acos(const Operand& x);
WEFT_API Array atan(const Operand& x);
WEFT_API Array atan2(const Operand& y, const Operand& x);
WEFT_API Array erf(const Operand& x);
WEFT_API Array erf_inv(const Operand& x);
WEFT_API Array hypot(const Operand& a, const Operand& b);
WEFT_API Array copysign(const Operand& magnitude, const Operand& sign);
WEFT_API Array nextafter(const Operand& from, const Operand& toward);
WEFT_API Array signbit(const Operand& x);
/// log(exp(a) + exp(b)), without overflow.
WEFT_API Array logaddexp(const Operand& a, const Operand& b);

/// A c64 from its parts, or a c128 from f64 ones; the parts; and the conjugate. A real array has
/// the imaginary part 0.
WEFT_API Array complex(const Operand& real, const Operand& imag);
WEFT_API Array real(const Operand& x);
WEFT_API Array imag(const Operand& x);
WEFT_API Array conj(const Operand& x);
/// atan2(imag(x), real(x)).
WEFT_API Array angle(const Operand& x);

/// Comparisons and tests, as bool. They are exact for every mix of dtypes, but a float number first
/// takes a float array's dtype if it is in range. Complex numbers and keys have no order.
WEFT_API Array equal(const Operand& a, const Operand& b);
WEFT_API Array not_equal(const Operand& a, const Operand& b);
WEFT_API Array less(const Operand& a, const Operand& b);
WEFT_API Array less_equal(const Operand& a, const Operand& b);
WEFT_API Array greater(const Operand& a, const Operand& b);
WEFT_API Array greater_equal(const Operand& a, const Operand& b);
WEFT_API Array isnan(const Operand& x);
WEFT_API Array isinf(const Operand& x);
WEFT_API Array isfinite(const Operand& x);
/// |a - b| <= atol + rtol * |b|. An infinity is close only to itself, and NaN to nothing.
WEFT_API Array isclose(const Operand& a, const Operand& b, double rtol = 1e-5, double atol = 1e-8);

/// Logic, as bool. Whatever is not zero counts as true.
WEFT_API Array logical_not(const Operand& x);
WEFT_API Array logical_and(const Operand& a, const Operand& b);
WEFT_API Array logical_or(const Operand& a, const Operand& b);
WEFT_API Array logical_xor(const Operand& a, const Operand& b);

/// Logic on each bit of an integer or bool.
WEFT_API Array bitwise_not(const Operand& x);
WEFT_API Array bitwise_and(const Operand& a, const Operand& b);
WEFT_API Array bitwise_or(const Operand& a, const Operand& b);
WEFT_API Array bitwise_xor(const Operand& a, const Operand& b);
/// A count that is negative or too wide leaves 0, or the sign of a signed integer shifted right.
WEFT_API Array left_shift(const Operand& x, const Operand& count);
WEFT_API Array right_shift(const Operand& x, const Operand& count);
/// As in <bit>, in the integer's own dtype: its ones, its leading zeros and its trailing zeros.
WEFT_API Array popcount(const Operand& x);
WEFT_API Array countl_zero(const Operand& x);
WEFT_API Array countr_zero(const Operand& x);

}  // namespace weft
