// The elementwise functions that are formulas over several primitives.
#include "ir/src/ops/ops.h"

#include <cmath>
#include <numbers>
#include <vector>

#include "ir/src/ops/float_format.h"
#include "ir/src/ops/operands.h"
#include "ir/src/ops/scaling.h"
#include "ir/src/ops/slopes.h"
#include "ir/src/ops/special.h"

namespace weft {
namespace {

using ir::OpScope;

/// 1 - x^2. The first form has the accurate slope near 0, and the second the accurate value near
/// the ends.
Array one_less_square(const Array& x) { return where(abs(x) < 0.5, 1 - x * x, (1 - x) * (1 + x)); }
Array other_leg(const Array& x) { return sqrt(one_less_square(x)); }

/// exp(x) / 2, which is still finite where exp(x) has just overflowed.
Array half_exp(const Array& x) {
  constexpr double kShift = 64;  // taking it from a larger number is exact
  const Array large = real(x) > kShift;
  const Array grown = exp(where(large, x - kShift, x));
  return where(large, grown * (0.5 * std::exp(kShift)), grown * 0.5);
}

/// For |x| < 1, the terms of the series of exp(x) from x^first on, in steps of two, over x^first.
/// Near 0 a difference of exponentials cancels, and so does every other derivative of their sum.
Array alternate_terms(const Array& x, int first) {
  const int last = ir::real_part(x.dtype()) == f64 ? 21 : 13;
  std::vector<double> coefficients{1};
  for (int n = first + 2; n <= last; n += 2) {
    coefficients.push_back(coefficients.back() / (n * (n - 1)));
  }
  return ir::polynomial(x * x, coefficients);
}

/// Next to a power of the base, a quotient of logarithms can round to the wrong side of the whole
/// number, and its floor would be off by one. The power itself settles the side.
Array logarithm(const Array& x, int base, double log_of_base) {
  Array y = log(x) / log_of_base;
  if (ir::is_complex(x.dtype())) return y;
  const Array whole = round(y);
  const Array exact = power(base, whole);
  const double slack = 2 * ir::FloatFormat(x.dtype()).epsilon();  // the power is rounded too
  const Array is_near = abs(y - whole) <= 2 * slack * abs(whole);
  const Array is_past = where(y < whole, x >= exact * (1 - slack), x <= exact * (1 + slack));
  return y + stop_gradient(where(is_near && is_past, whole - y, 0));
}

/// log(x + y), where y is close to x once they are so large that the sum could overflow.
Array log_of_twice(const Array& x, const Array& otherwise) {
  return where(x > 0x1p28, log(x) + std::numbers::ln2, otherwise);
}

// The complex forms are Kahan's: the roots keep the signs of zeros, and so the sides of the cuts.

/// sqrt(1 - i z) and sqrt(1 + i z).
std::pair<Array, Array> roots_beside_i(const Array& z) {
  return {sqrt(complex(1 + imag(z), -real(z))), sqrt(complex(1 - imag(z), real(z)))};
}

Array shifted(const Array& z, int by) {
  return ir::is_complex(z.dtype()) ? complex(real(z) + by, imag(z)) : z + by;
}

Array asinh_value(const Array& x) {
  if (ir::is_complex(x.dtype())) {
    const auto [a, b] = roots_beside_i(x);
    return complex(asinh_value(imag(conj(a) * b)), atan2(imag(x), real(a * b)));
  }
  const Array size = abs(x);
  return copysign(log_of_twice(size, log1p(size + x * x / (1 + sqrt(1 + x * x)))), x);
}

Array asinh_slope(const Array& x) {
  if (!ir::is_complex(x.dtype())) return 1 / hypot(x, 1);
  const auto [a, b] = roots_beside_i(x);
  return 1 / a / b;
}

Array acosh_value(const Array& x) {
  const Array a = sqrt(shifted(x, -1));
  const Array b = sqrt(shifted(x, 1));
  if (!ir::is_complex(x.dtype())) return log_of_twice(x, log1p(x - 1 + a * b));
  return complex(asinh_value(real(conj(a) * b)), 2 * atan2(imag(a), real(b)));
}

Array atanh_value(const Array& x) {
  if (ir::is_complex(x.dtype())) return 0.5 * (log1p(x) - log1p(-x));
  return copysign(0.5 * log1p(2 * abs(x) / (1 - abs(x))), x);
}

}  // namespace

Array log2(const Operand& x) {
  return ir::rounded_once("log2", x, ir::at_least_float,
                          [](const Array& v) { return logarithm(v, 2, std::numbers::ln2); });
}

Array log10(const Operand& x) {
  return ir::rounded_once("log10", x, ir::at_least_float,
                          [](const Array& v) { return logarithm(v, 10, std::numbers::ln10); });
}

Array sinh(const Operand& x) {
  return ir::rounded_once("sinh", x, ir::at_least_float, [](const Array& v) {
    return where(abs(v) < 1, v * alternate_terms(v, 1), half_exp(v) - half_exp(-v));
  });
}

Array cosh(const Operand& x) {
  return ir::rounded_once("cosh", x, ir::at_least_float, [](const Array& v) {
    return where(abs(v) < 1, alternate_terms(v, 0), half_exp(v) + half_exp(-v));
  });
}

Array asin(const Operand& x) {
  return ir::rounded_once("asin", x, ir::real_float,
                          [](const Array& v) { return atan2(v, other_leg(v)); });
}

Array acos(const Operand& x) {
  return ir::rounded_once("acos", x, ir::real_float,
                          [](const Array& v) { return atan2(other_leg(v), v); });
}

Array atan(const Operand& x) {
  return ir::rounded_once("atan", x, ir::real_float, [](const Array& v) { return atan2(v, 1); });
}

Array logaddexp(const Operand& a, const Operand& b) {
  const OpScope scope("logaddexp", a.where());
  return ir::keeping_digits({a, b}, ir::real_float(ir::common_dtype({a, b})), [&](DType dtype) {
    const Array x = ir::cast(a, ir::widened(dtype));
    const Array y = ir::cast(b, ir::widened(dtype));
    // Either order is exact and smooth, so choosing one at a tie keeps every derivative right,
    // which `maximum` and `abs` would not. Equal infinities have no difference.
    const Array x_leads = x > y;
    const Array high = where(x_leads, x, y);
    const Array gap = where(x_leads, y, x) - high;
    return ir::convert(where(isnan(gap), (x + y) * 0.5, high + log1p(exp(gap))), dtype);
  });
}

Array asinh(const Operand& x) {
  return ir::rounded_once("asinh", x, ir::at_least_float, [](const Array& v) {
    return ir::with_slopes(v, {asinh_value, asinh_slope});
  });
}

Array acosh(const Operand& x) {
  const auto slope = [](const Array& v) { return rsqrt(shifted(v, -1)) * rsqrt(shifted(v, 1)); };
  return ir::rounded_once("acosh", x, ir::at_least_float,
                          [&](const Array& v) { return ir::with_slopes(v, {acosh_value, slope}); });
}

Array atanh(const Operand& x) {
  const auto slope = [](const Array& v) { return 1 / one_less_square(v); };
  return ir::rounded_once("atanh", x, ir::at_least_float,
                          [&](const Array& v) { return ir::with_slopes(v, {atanh_value, slope}); });
}

Array hypot(const Operand& a, const Operand& b) {
  const OpScope scope("hypot", a.where());
  const Shape shape = ir::common_shape({a, b});
  return ir::keeping_digits({a, b}, ir::real_float(ir::common_dtype({a, b})), [&](DType dtype) {
    const Array x = ir::stretch(ir::cast(a, ir::widened(dtype)), shape);
    const Array y = ir::stretch(ir::cast(b, ir::widened(dtype)), shape);
    const Array length = ir::euclidean_norm({x, y}, ir::AxisList());
    return ir::convert(where(isinf(x) || isinf(y), INFINITY, length), dtype);
  });
}

Array pow(const Operand& base, const Operand& exponent) {
  const OpScope scope("pow", base.where());
  return power(base, exponent);
}

Array reciprocal(const Operand& x) {
  const OpScope scope("reciprocal", x.where());
  return 1 / x;
}

Array angle(const Operand& x) {
  const OpScope scope("angle", x.where());
  return atan2(imag(x), real(x));
}

}  // namespace weft
