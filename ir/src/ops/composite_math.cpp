// The elementwise functions that are formulas over several primitives.
#include <weft/ops.h>

#include <cmath>
#include <numbers>

#include "ir/src/ops/operands.h"

namespace weft {
namespace {

using ir::OpScope;

/// sqrt(1 - x^2), accurate near both ends.
Array other_leg(const Array& x) { return sqrt((1 - x) * (1 + x)); }

/// exp(x) / 2, which is still finite where exp(x) has just overflowed.
Array half_exp(const Array& x) {
  constexpr double kShift = 64;  // taking it from a larger number is exact
  const Array large = real(x) > kShift;
  const Array grown = exp(where(large, x - kShift, x));
  return where(large, grown * (0.5 * std::exp(kShift)), grown * 0.5);
}

}  // namespace

Array log2(const Operand& x) {
  return ir::rounded_once("log2", x, ir::at_least_float, [](const Array& v) {
    Array y = log(v) / std::numbers::ln2;
    if (ir::is_complex(v.dtype())) return y;
    // At a power of two the quotient can fall just short, and its floor would be one too low.
    const Array whole = round(y);
    return y + stop_gradient(where(isfinite(y) && power(2, whole) == v, whole - y, 0));
  });
}

Array log10(const Operand& x) {
  return ir::rounded_once("log10", x, ir::at_least_float,
                          [](const Array& v) { return log(v) / std::numbers::ln10; });
}

Array sinh(const Operand& x) {
  return ir::rounded_once("sinh", x, ir::at_least_float, [](const Array& v) {
    return where(abs(v) < 1, 0.5 * (expm1(v) - expm1(-v)), half_exp(v) - half_exp(-v));
  });
}

Array cosh(const Operand& x) {
  return ir::rounded_once("cosh", x, ir::at_least_float,
                          [](const Array& v) { return half_exp(v) + half_exp(-v); });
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
  const DType dtype = ir::real_float(ir::common_dtype({a, b}));
  const Array x = ir::cast(a, ir::widened(dtype));
  const Array y = ir::cast(b, ir::widened(dtype));
  // Either order is exact and smooth, so choosing one at a tie keeps every derivative right,
  // which `maximum` and `abs` would not. Equal infinities have no difference.
  const Array x_leads = x > y;
  const Array high = where(x_leads, x, y);
  const Array gap = where(x_leads, y, x) - high;
  return ir::convert(where(isnan(gap), (x + y) * 0.5, high + log1p(exp(gap))), dtype);
}

}  // namespace weft
