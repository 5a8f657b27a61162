#include "backends/src/passes/complex_math.h"

#include <weft/ops/creation.h>
#include <weft/ops/operators.h>

#include <cmath>
#include <limits>

#include "backends/src/machine/vocabulary.h"
#include "ir/src/trace/build.h"

namespace weft::backends::complex_math {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Complex select(const Array& condition, const Complex& z, const Complex& w) {
  return {where(condition, z.re, w.re), where(condition, z.im, w.im)};
}

Complex real_like(const Complex& z, double value) {
  return {full_like(z.re, value), zeros_like(z.re)};
}

/// A product in which an exact zero beats an overflow, so that a real operand gives a real result.
Array damped(const Array& x, const Array& y) { return ir::map(ScalarOp::kScale, {x, y}); }

/// `magnitude` with the sign bit of the f64 `x`: on a branch cut, -0 and +0 are different sides.
Array with_sign_of(const Array& x, const Array& magnitude) {
  return where(ir::bitcast(x, i64) < 0, -magnitude, magnitude);
}

Complex operator*(const Complex& z, const Array& factor) { return {z.re * factor, z.im * factor}; }

/// A power of two that brings `z` away from the ends of f64's range: `shrink` if a part is above
/// `limit`, its inverse if both are below 1 / `limit`, and otherwise 1.
Array rescaling(const Complex& z, double limit, double shrink) {
  const Array size = maximum(weft::abs(z.re), weft::abs(z.im));
  return where(size > limit, shrink, where(size < 1 / limit, 1 / shrink, ones_like(size)));
}

/// The rescaling after which the parts can be squared. It is a square itself.
constexpr double kShrinkForSquares = 0x1p-600;
Array rescaling_for_squares(const Complex& z) { return rescaling(z, 0x1p400, kShrinkForSquares); }

/// For parts whose squares neither overflow nor underflow.
Array length(const Complex& z) {
  return where(isinf(z.re) || isinf(z.im), kInfinity, weft::sqrt(z.re * z.re + z.im * z.im));
}

/// Smith's method: both sides are multiplied by conj(w) over w's larger part. Unlike the plain
/// formula it gives an infinity for z / 0 and 0 for z / infinity. The parts must have room to
/// double.
Complex quotient(const Complex& z, const Complex& w) {
  const Array flat = weft::abs(w.re) >= weft::abs(w.im);
  const Array smaller = where(flat, w.im, w.re);
  const Array ratio = where(smaller == 0, 0, smaller / where(flat, w.re, w.im));
  const Complex factor = {where(flat, 1, ratio), -where(flat, ratio, 1)};
  const Complex numerator = times(z, factor);
  const Array denominator = times(w, factor).re;
  return {numerator.re / denominator, numerator.im / denominator};
}

/// A rounded result, and what the rounding lost.
struct Exact {
  Array value, error;
};

Exact exact_sum(const Array& x, const Array& y) {
  const Array sum = x + y;
  const Array from_y = sum - x;
  return {sum, (x - (sum - from_y)) + (y - from_y)};
}

/// Dekker's: the two halves of x's digits multiply without rounding.
Exact exact_square(const Array& x) {
  const Array spread = x * (0x1p27 + 1);
  const Array high = spread - (spread - x);
  const Array low = x - high;
  const Array value = x * x;
  return {value, ((high * high - value) + 2 * high * low) + low * low};
}

/// |z|^2 + offset, with twice the digits, because the two may nearly cancel.
Array norm_plus(const Complex& z, const Array& offset) {
  const Exact re = exact_square(z.re);
  const Exact im = exact_square(z.im);
  const Exact partial = exact_sum(re.value, offset);
  const Exact total = exact_sum(partial.value, im.value);
  return total.value + ((partial.error + total.error) + (re.error + im.error));
}

/// log(z), given `excess` = |z|^2 - 1, which keeps the digits that |z| loses near the unit circle.
Complex log_with_excess(const Complex& z, const Array& excess) {
  const Array factor = rescaling_for_squares(z);
  const Array far =
      weft::log(length(z * factor)) - weft::sign(1 - factor) * std::log(kShrinkForSquares);
  return {where(weft::abs(excess) < 0.75, 0.5 * weft::log1p(excess), far), atan2(z.im, z.re)};
}

/// {a cosh(y), b sinh(y)}. They grow in two steps, as cosh(y) may overflow where a product does
/// not.
Complex times_hyperbolic(const Array& a, const Array& b, const Array& y) {
  constexpr double kLimit = 700;
  const Array near = clip(y, -kLimit, kLimit);
  const Array rest = weft::exp(weft::abs(y - near));
  return {damped(damped(a, cosh(near)), rest), damped(damped(b, sinh(near)), rest)};
}

}  // namespace

Complex convert(const Complex& z, DType dtype) {
  return {ir::convert(z.re, dtype), ir::convert(z.im, dtype)};
}

Array is_zero(const Complex& z) { return z.re == 0 && z.im == 0; }

Array abs(const Complex& z) {
  if (z.re.dtype() == f32) return ir::convert(length(convert(z, f64)), f32);
  const Array factor = rescaling_for_squares(z);
  return length(z * factor) / factor;
}

Complex times(const Complex& z, const Complex& w) {
  return {z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re};
}

Complex scale(const Complex& z, const Complex& w) {
  return select(is_zero(z) || is_zero(w), real_like(z, 0), times(z, w));
}

Complex divide(const Complex& z, const Complex& w) {
  if (z.re.dtype() == f32) return convert(quotient(convert(z, f64), convert(w, f64)), f32);
  const Array above = rescaling(z, 0x1p900, 0x1p-128);
  const Array below = rescaling(w, 0x1p900, 0x1p-128);
  return quotient(z * above, w * below) * (below / above);
}

Complex unscale(const Complex& z, const Complex& w) {
  return select(is_zero(z) || isinf(w.re) || isinf(w.im), real_like(z, 0), divide(z, w));
}

Complex pow(const Complex& z, const Complex& w) {
  const Complex power = select(is_zero(z) && w.re > 0, real_like(z, 0), exp(times(w, log(z))));
  return select(is_zero(w), real_like(z, 1), power);
}

Complex sign(const Complex& z) {
  const Complex w = z * rescaling_for_squares(z);
  const Array magnitude = length(w);
  return select(is_zero(z), real_like(z, 0), {w.re / magnitude, w.im / magnitude});
}

/// The root's larger part comes from a sum that cannot cancel, and the smaller from that.
Complex sqrt(const Complex& z) {
  const Array height = weft::abs(z.im);
  const Array factor = rescaling_for_squares(z);
  const Complex w = z * factor;
  const Array larger = weft::sqrt((length(w) + weft::abs(w.re)) * 0.5) / weft::sqrt(factor);
  const Array smaller = where(height == 0 || isinf(height), height, height / (2 * larger));
  const Array left = z.re < 0;
  return {where(left, smaller, larger), with_sign_of(z.im, where(left, larger, smaller))};
}

Complex rsqrt(const Complex& z) { return quotient(real_like(z, 1), sqrt(z)); }

/// The magnitude is applied in halves, because it may overflow where a part does not.
Complex exp(const Complex& z) {
  const Array root = weft::exp(z.re * 0.5);
  return {damped(damped(root, weft::cos(z.im)), root), damped(damped(root, weft::sin(z.im)), root)};
}

Complex expm1(const Complex& z) {
  const Array versine = 2 * square(weft::sin(z.im * 0.5));  // 1 - cos, without the cancellation
  const Complex power = exp(z);
  return {where(z.re > 1, power.re - 1, weft::expm1(z.re) * weft::cos(z.im) - versine), power.im};
}

Complex log(const Complex& z) { return log_with_excess(z, norm_plus(z, full_like(z.re, -1))); }

Complex log1p(const Complex& z) {
  return log_with_excess({1 + z.re, z.im}, norm_plus(z, 2 * z.re));
}

Complex sin(const Complex& z) { return times_hyperbolic(weft::sin(z.re), weft::cos(z.re), z.im); }

Complex cos(const Complex& z) {
  const Complex w = times_hyperbolic(weft::cos(z.re), weft::sin(z.re), z.im);
  return {w.re, -w.im};
}

Complex tan(const Complex& z) {
  const Complex w = tanh({-z.im, z.re});
  return {w.im, -w.re};
}

/// The addition formula, (t + is) / (1 + its), which no large real part can overflow.
Complex tanh(const Complex& z) {
  const Array t = weft::tanh(z.re);
  const Array s = weft::tan(z.im);
  const Array denominator = 1 + square(t * s);
  return {t * (1 + s * s) / denominator, s / (square(cosh(z.re)) * denominator)};
}

Complex sigmoid(const Complex& z) {
  const Array left = z.re < 0;
  const Complex small = exp(select(left, z, {-z.re, -z.im}));
  return divide(select(left, small, real_like(z, 1)), {1 + small.re, small.im});
}

}  // namespace weft::backends::complex_math
