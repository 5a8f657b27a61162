// The samplers of real and complex numbers. Each is a fixed formula of uniform bits: no rejection
// and no loop, so it fuses.
#include <weft/random.h>
#include "ir/src/ops/ops.h"

#include <cmath>
#include <numbers>

#include "ir/src/ops/float_format.h"
#include "rng/src/normal_tail.h"
#include "rng/src/unit.h"

namespace weft::random {
namespace {

using ir::FloatFormat;
using ir::neighbour;
using ir::OpScope;
using std::numbers::sqrt2;

/// Takes `u` from [0, 1) to [low, high). Where their distance overflows, it works on their halves.
Array stretched(const Array& u, const Array& low, const Array& high) {
  const Array factor = where(isinf(high - low), 2, ones({}, u.dtype()));
  const Array start = low / factor;
  return (u * (high / factor - start) + start) * factor;
}

/// `x` as `dtype`, still in [low, high). Rounding can take it to either bound or past it.
Array rounded_within(const Array& x, const Array& low, const Array& high, DType dtype) {
  Array rounded = ir::convert(x, dtype);
  const Array first = ir::convert(low, dtype);
  const Array end = ir::convert(high, dtype);
  if (dtype != x.dtype()) rounded = where(rounded < low, neighbour(first, 1), rounded);
  return where(rounded < end, rounded, maximum(first, neighbour(end, -1)));
}

/// `x` as `dtype`, strictly between the bounds if any float is.
Array rounded_between(const Array& x, const Array& low, const Array& high, DType dtype) {
  const Array a = ir::convert(low, dtype);
  const Array b = ir::convert(high, dtype);
  const Array has_room = neighbour(a, 1) < b;
  return clip(ir::convert(x, dtype), where(has_room, neighbour(a, 1), a),
              where(has_room, neighbour(b, -1), b));
}

void check_in_range(const Operand& bound, DType dtype) {
  const auto& number = bound.number();
  if (number && !std::isfinite(ir::to_scalar(ir::make_literal(dtype, *number)).real)) {
    ir::fail("the bound ", number->real, " is beyond the range of ", dtype,
             ".\n  Give finite bounds, and a dtype that holds them.");
  }
}

/// The normal's quantile `u` within (low, high), by inverting erf.
Array central_quantile(const Array& u, const Array& low, const Array& high) {
  const double limit = FloatFormat(u.dtype()).below_one();
  const Array first = erf(low / sqrt2);
  const Array end = erf(high / sqrt2);
  const Array level = rounded_within(u * (end - first) + first, first, end, u.dtype());
  // An infinite bound would let through erf_inv(1), which is infinite too.
  return sqrt2 * erf_inv(clip(level, -limit, limit));
}

/// Whether the bounds' values of erf share over half their digits, and so leave too few floats
/// between them. For numbers or arrays.
template <class T>
auto erf_is_too_coarse(const T& low, const T& high, DType dtype) {
  using std::abs;
  using std::erf;
  const T first = erf(low / sqrt2);
  const T end = erf(high / sqrt2);
  return end - first < abs(end + first) * (std::sqrt(FloatFormat(dtype).epsilon()) / 2);
}

/// Uniform in (-1, 1), symmetric, and never 0.
Array signed_unit(const Operand& key, const Shape& shape, DType dtype) {
  const DType wide = draw_dtype(dtype);
  return unit(key, shape, wide) * 2 - (1 - FloatFormat(wide).epsilon());
}

}  // namespace

Array uniform(const Operand& key, const Shape& shape, DType dtype, const Operand& low,
              const Operand& high) {
  const OpScope scope("random::uniform", key.where());
  const DType wide = draw_dtype(dtype);
  Array u = unit(key, draw_shape(shape, {low, high}), wide);
  const auto is = [](const Operand& x, double value) {
    const auto& number = x.number();
    return number && number->real == value;
  };
  if (is(low, 0) && is(high, 1) && dtype == wide) return u;
  check_in_range(low, dtype);
  check_in_range(high, dtype);
  const Array a = ir::cast(low, wide);
  const Array b = ir::cast(high, wide);
  return rounded_within(stretched(u, a, b), a, b, dtype);
}

Array normal(const Operand& key, const Shape& shape, DType dtype) {
  const OpScope scope("random::normal", key.where());
  if (ir::is_complex(dtype)) {
    const Array keys = split(key);
    const auto part = [&](int i) { return normal(keys[i], shape, ir::real_part(dtype)) / sqrt2; };
    return complex(part(0), part(1));
  }
  const DType wide = draw_dtype(dtype);
  // uniform(nextafter(-1, 0), 1): the width rounds to 2, and the sum never reaches 1.
  const Array level = unit(key, shape, wide) * 2 - FloatFormat(wide).below_one();
  return ir::convert(sqrt2 * erf_inv(level), dtype);
}

Array truncated_normal(const Operand& key, const Operand& low, const Operand& high,
                       const Shape& shape, DType dtype) {
  const OpScope scope("random::truncated_normal", key.where());
  const DType wide = draw_dtype(dtype);
  const Array u = unit(key, draw_shape(shape, {low, high}), wide);
  const Array a = ir::cast(low, wide);
  const Array b = ir::cast(high, wide);
  const auto& first = low.number();
  const auto& end = high.number();
  if (first && end) {
    if (!(first->real <= end->real)) {
      ir::fail("no number lies between ", first->real, " and ", end->real,
               ".\n  Give the lower bound first.");
    }
    const auto quantile =
        erf_is_too_coarse(first->real, end->real, wide) ? tail_quantile : central_quantile;
    return rounded_between(quantile(u, a, b), a, b, dtype);
  }
  const Array x =
      where(erf_is_too_coarse(a, b, wide), tail_quantile(u, a, b), central_quantile(u, a, b));
  return where(a <= b, rounded_between(x, a, b, dtype), NAN);
}

Array exponential(const Operand& key, const Shape& shape, DType dtype) {
  const OpScope scope("random::exponential", key.where());
  return ir::convert(-log1p(-unit(key, shape, draw_dtype(dtype))), dtype);
}

Array gumbel(const Operand& key, const Shape& shape, DType dtype) {
  const OpScope scope("random::gumbel", key.where());
  return ir::convert(-log(waiting_time(unit(key, shape, draw_dtype(dtype)))), dtype);
}

Array laplace(const Operand& key, const Shape& shape, DType dtype) {
  const OpScope scope("random::laplace", key.where());
  const Array u = signed_unit(key, shape, dtype);
  return ir::convert(sign(u) * log1p(-abs(u)), dtype);
}

// Near its poles the tangent would magnify the rounding of the angle.
Array cauchy(const Operand& key, const Shape& shape, DType dtype) {
  const OpScope scope("random::cauchy", key.where());
  const Array u = signed_unit(key, shape, dtype);
  const Array is_far = abs(u) > 0.5;
  const Array slope = tan(std::numbers::pi / 2 * where(is_far, sign(u) - u, u));
  return ir::convert(where(is_far, 1 / slope, slope), dtype);
}

}  // namespace weft::random
