// The elementwise functions that are formulas over several primitives.
#include "ir/src/ops/ops.h"

#include <cmath>
#include <numbers>
#include <vector>

#include "ir/src/ops/float_format.h"
#include "ir/src/ops/operands.h"
#include "ir/src/ops/special.h"

namespace weft {
namespace {

using ir::OpScope;

/// sqrt(1 - x^2). The first form has the accurate slope near 0, and the second the accurate value
/// near the ends.
Array other_leg(const Array& x) { return sqrt(where(abs(x) < 0.5, 1 - x * x, (1 - x) * (1 + x))); }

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

}  // namespace weft
