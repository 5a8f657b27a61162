#include "backends/src/passes/complex_math.h"

#include <weft/ops/creation.h>
#include <weft/ops/operators.h>

#include <limits>

#include "ir/src/build.h"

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
Array damped(const Array& x, const Array& y) { return ir::map(ir::ScalarOp::kScale, {x, y}); }

/// `magnitude` with the sign bit of the f64 `x`: on a branch cut, -0 and +0 are different sides.
Array with_sign_of(const Array& x, const Array& magnitude) {
  return where(ir::bitcast(x, i64) < 0, -magnitude, magnitude);
}

}  // namespace

Complex convert(const Complex& z, DType dtype) {
  return {ir::convert(z.re, dtype), ir::convert(z.im, dtype)};
}

Array is_zero(const Complex& z) { return z.re == 0 && z.im == 0; }

Array abs(const Complex& z) {
  return where(isinf(z.re) || isinf(z.im), kInfinity, weft::sqrt(z.re * z.re + z.im * z.im));
}

Complex times(const Complex& z, const Complex& w) {
  return {z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re};
}

Complex scale(const Complex& z, const Complex& w) {
  return select(is_zero(z) || is_zero(w), real_like(z, 0), times(z, w));
}

/// Smith's method: both sides are multiplied by conj(w) over w's larger part. Unlike the plain
/// formula it gives an infinity for z / 0 and 0 for z / infinity.
Complex divide(const Complex& z, const Complex& w) {
  const Array flat = weft::abs(w.re) >= weft::abs(w.im);
  const Array smaller = where(flat, w.im, w.re);
  const Array ratio = where(smaller == 0, 0, smaller / where(flat, w.re, w.im));
  const Complex factor = {where(flat, 1, ratio), -where(flat, ratio, 1)};
  const Complex numerator = times(z, factor);
  const Array denominator = times(w, factor).re;
  return {numerator.re / denominator, numerator.im / denominator};
}

Complex pow(const Complex& z, const Complex& w) {
  const Complex power = select(is_zero(z) && w.re > 0, real_like(z, 0), exp(times(w, log(z))));
  return select(is_zero(w), real_like(z, 1), power);
}

Complex sign(const Complex& z) {
  const Array magnitude = abs(z);
  return select(is_zero(z), real_like(z, 0), {z.re / magnitude, z.im / magnitude});
}

/// The root's larger part comes from a sum that cannot cancel, and the smaller from that.
Complex sqrt(const Complex& z) {
  const Array height = weft::abs(z.im);
  const Array larger = weft::sqrt((abs(z) + weft::abs(z.re)) * 0.5);
  const Array smaller = where(height == 0 || isinf(height), height, height / (2 * larger));
  const Array left = z.re < 0;
  return {where(left, smaller, larger), with_sign_of(z.im, where(left, larger, smaller))};
}

Complex rsqrt(const Complex& z) { return divide(real_like(z, 1), sqrt(z)); }

/// The magnitude is applied in halves, because it may overflow where a part does not.
Complex exp(const Complex& z) {
  const Array root = weft::exp(z.re * 0.5);
  return {damped(damped(root, weft::cos(z.im)), root), damped(damped(root, weft::sin(z.im)), root)};
}

Complex expm1(const Complex& z) {
  const Array versine = 2 * square(weft::sin(z.im * 0.5));  // 1 - cos, without the cancellation
  return {weft::expm1(z.re) * weft::cos(z.im) - versine, exp(z).im};
}

Complex log(const Complex& z) { return {weft::log(abs(z)), atan2(z.im, z.re)}; }

Complex log1p(const Complex& z) {
  const Complex direct = log({1 + z.re, z.im});
  const Array near_zero = 0.5 * weft::log1p(z.re * (2 + z.re) + z.im * z.im);
  return {where(abs(z) < 0.5, near_zero, direct.re), direct.im};
}

Complex sin(const Complex& z) {
  return {damped(weft::sin(z.re), cosh(z.im)), damped(weft::cos(z.re), sinh(z.im))};
}

Complex cos(const Complex& z) {
  return {damped(weft::cos(z.re), cosh(z.im)), -damped(weft::sin(z.re), sinh(z.im))};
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
