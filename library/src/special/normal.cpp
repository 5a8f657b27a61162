// The normal distribution's tails. All come from Mills' ratio, which neither vanishes nor cancels.
#include <weft/ops.h>
#include <weft/special.h>

#include <cmath>
#include <numbers>

#include "ir/src/ops/float_format.h"
#include "ir/src/ops/operands.h"
#include "ir/src/ops/slopes.h"
#include "ir/src/ops/special.h"

namespace weft {
namespace {

using ir::Arrays;
using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

constexpr double kPeakDensity = inv_sqrtpi / sqrt2;

/// exp(c x^2), for a power of two `c`. Rounding the square would cost x^2 units in the last place,
/// so the leading half of the digits is squared exactly.
Array gaussian(const Array& x, double c) {
  const Array v = clip(x, -64, 64);
  const double steps = x.dtype() == f64 ? 0x1p20 : 0x1p8;
  const Array head = stop_gradient(round(v * steps) * (1 / steps));
  return exp(c * square(head)) * exp(c * (v - head) * (v + head));
}

Array density(const Array& x) { return kPeakDensity * gaussian(x, -0.5); }

/// 1 - x mills_ratio(x), the negative of the ratio's slope, for x >= 0.
Array mills_fall(const Array& x) {
  const bool is_wide = x.dtype() == f64;
  std::vector<double> series{1};
  for (int k = 1; k < (is_wide ? 24 : 14); ++k) series.push_back(-series.back() * (2 * k + 1));
  const Array r = square(1 / x);
  return where(x < (is_wide ? 10 : 6.5), 1 - x * ir::mills_ratio(x), r * ir::polynomial(r, series));
}

/// erfcx(|x|), with the slope at 0 of the side that 0 belongs to.
Array scaled_tail(const Array& x) {
  return 2 * kPeakDensity * ir::mills_ratio(sqrt2 * where(x < 0, -x, x));
}

Array erfc_value(const Array& x) {
  const Array tail = scaled_tail(x) * gaussian(x, -1);
  return where(abs(x) < 0.5, 1 - erf(x), where(x < 0, 2 - tail, tail));
}

Array erfcx_value(const Array& x) {
  return where(x < 0, 2 * gaussian(maximum(x, -27), 1) - scaled_tail(x), scaled_tail(x));
}

Array erfcx_slope(const Array& x) {
  return where(x < 1, 2 * x * erfcx_value(x) - 2 * inv_sqrtpi,
               -2 * inv_sqrtpi * mills_fall(sqrt2 * x));
}

Array ndtr_value(const Array& x) {
  const Array tail = ir::mills_ratio(abs(x)) * density(x);
  return where(abs(x) < 0.5, 0.5 + 0.5 * erf(x / sqrt2), where(x < 0, tail, 1 - tail));
}

Array log_lower_tail(const Array& x) {
  return log(kPeakDensity * ir::mills_ratio(-x)) - 0.5 * x * x;
}

Array log_ndtr_value(const Array& x) {
  return where(x < 0, log_lower_tail(x), log1p(-ndtr_value(-x)));
}

Array log_ndtr_slope(const Array& x) {
  return where(x < 0, 1 / ir::mills_ratio(-x), density(x) / ndtr_value(x));
}

Array log_ndtr_curvature(const Array& x) {
  const Array slope = log_ndtr_slope(x);
  return where(x < 0, -slope * mills_fall(-x) * slope, -ir::scale(slope, x + slope));
}

/// The start is formula 26.2.23 of Abramowitz and Stegun, and Halley's steps on the logarithm cube
/// its error of 4.5e-4.
Array ndtri_value(const Array& p) {
  const Array target = log(minimum(p, 1 - p));
  const Array t = sqrt(-2 * target);
  Array x = ir::polynomial(t, {2.515517, 0.802853, 0.010328}) /
                ir::polynomial(t, {1, 1.432788, 0.189269, 0.001308}) -
            t;
  for (int i = 0; i < (p.dtype() == f64 ? 2 : 1); ++i) {
    const Array ratio = ir::mills_ratio(-x);
    const Array step = (log_lower_tail(x) - target) * ratio;
    x -= step / (1 + 0.5 * step * (x + 1 / ratio));
  }
  x = where(isinf(target), -INFINITY, x);
  // From a quarter on, 2 p - 1 is exact.
  return where(p >= 0.25 && p < 1, sqrt2 * erf_inv(2 * p - 1), where(p < 0.5, x, -x));
}

Array with_slopes(const char* name, const Operand& x, const std::vector<ir::Formula>& formulas) {
  return ir::rounded_once(name, x, ir::real_float,
                          [&](const Array& v) { return ir::with_slopes(v, formulas); });
}

}  // namespace

Array erfc(const Operand& x) {
  const auto slope = [](const Array& v) { return -2 * inv_sqrtpi * gaussian(v, -1); };
  return with_slopes("erfc", x, {erfc_value, slope});
}

Array erfcx(const Operand& x) { return with_slopes("erfcx", x, {erfcx_value, erfcx_slope}); }

Array ndtr(const Operand& x) { return with_slopes("ndtr", x, {ndtr_value, density}); }

Array log_ndtr(const Operand& x) {
  return with_slopes("log_ndtr", x, {log_ndtr_value, log_ndtr_slope, log_ndtr_curvature});
}

Array ndtri(const Operand& p) {
  return ir::rounded_once("ndtri", p, ir::real_float, [](const Array& v) {
    return ir::with_tangent(
        {v}, [](const Arrays& x) { return ndtri_value(x[0]); },
        [](const Arrays& /*x*/, const Array& y, const Arrays& dx) {
          return ir::unscale(dx[0], density(y));
        });
  });
}

}  // namespace weft
