// Means, and the measures of size and spread that are sums of squares.
#include "ir/src/ops/ops.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "ir/src/ops/deviations.h"
#include "ir/src/ops/scaling.h"
#include "ir/src/ops/slopes.h"

namespace weft {
namespace {

using ir::Arrays;
using ir::Deviations;
using ir::OpScope;
using ir::Reduction;
using ir::ScalarOp;

/// Runs `f` in a float dtype of at least 32 bits that has the digits of `x`, and rounds once.
Array statistic(const char* name, const Operand& x, const Axes& axes, bool keepdims,
                absl::FunctionRef<Array(const Reduction&, const Array&)> f) {
  const OpScope scope(name, x.where());
  const Reduction over(x, axes, keepdims);
  return ir::keeping_digits({x}, ir::at_least_float(over.dtype()), [&](DType dtype) {
    const DType wide =
        ir::is_integer(over.dtype()) && ir::byte_width(over.dtype()) > 2 ? f64 : ir::widened(dtype);
    const Array result = f(over, ir::cast(x, wide));
    return over.finish(wide != dtype ? ir::convert(result, dtype) : result);
  });
}

Array average(const Reduction& over, const Array& x) { return over.sum(x) / over.count(); }

/// The same where the sum may overflow. A narrow dtype is added in f64. Terms that are f64 already
/// are scaled down, which rounds only those next to underflow. Neither looks at the values, so a
/// derivative rule may take the mean of a tangent.
Array average_of_any_size(const Reduction& over, const Array& x) {
  const DType wide = ir::promote(x.dtype(), f64);
  if (x.dtype() != wide) return ir::convert(average(over, ir::convert(x, wide)), x.dtype());
  const auto count = static_cast<std::uint64_t>(over.count());
  const double share = 1 / static_cast<double>(std::bit_ceil(count));
  return over.sum(x * share) / (static_cast<double>(count) * share);
}

Array variance(const Reduction& over, const Array& x, std::int64_t divisor) {
  if (ir::is_complex(x.dtype())) {
    return variance(over, real(x), divisor) + variance(over, imag(x), divisor);
  }
  const auto value = [&](const Arrays& at) {
    const Deviations d(over, at[0]);
    return d.squares / divisor * d.unit * d.unit;
  };
  const auto tangent = [&](const Arrays& at, const Array& /*y*/, const Arrays& dx) {
    const Deviations d(over, at[0]);
    return over.sum(ir::scale(dx[0], d.in_units * over.spread(2 * d.unit / divisor)));
  };
  return ir::with_tangent({x}, value, tangent);
}

Array standard_deviation(const Reduction& over, const Array& x, std::int64_t divisor) {
  if (ir::is_complex(x.dtype())) {
    return ir::euclidean_norm(
        {standard_deviation(over, real(x), divisor), standard_deviation(over, imag(x), divisor)},
        ir::AxisList());
  }
  const auto value = [&](const Arrays& at) {
    const Deviations d(over, at[0]);
    return sqrt(d.squares / divisor) * d.unit;
  };
  const auto tangent = [&](const Arrays& at, const Array& /*y*/, const Arrays& dx) {
    const Deviations d(over, at[0]);
    const Array slope = ir::unscale(d.in_units, over.spread(sqrt(d.squares * divisor)));
    return over.sum(ir::scale(dx[0], slope));
  };
  return ir::with_tangent({x}, value, tangent);
}

std::int64_t degrees_of_freedom(const Reduction& over, int ddof) {
  return std::max<std::int64_t>(over.count() - ddof, 0);
}

}  // namespace

ir::Deviations::Deviations(const Reduction& over, const Array& x, double floor) {
  const Array low = over.apply(ScalarOp::kMin, stop_gradient(x));
  const Array high = over.apply(ScalarOp::kMax, stop_gradient(x));
  // Far from zero, the mean's rounding error could exceed the spread. So the numbers are first
  // measured from the point of their range that is nearest to zero, which cannot overflow.
  const Array origin = clip(0, low, high);
  unit = ir::unit_for(maximum(maximum(high - origin, origin - low), floor));
  const Array offsets = (x - over.spread(origin)) * over.spread(1 / unit);
  in_units = offsets - over.spread(average(over, offsets));
  squares = over.sum(square(in_units));
}

Array mean(const Operand& x, const Axes& axes, bool keepdims) {
  return statistic("mean", x, axes, keepdims, average_of_any_size);
}

Array var(const Operand& x, const Axes& axes, bool keepdims, int ddof) {
  return statistic("var", x, axes, keepdims, [&](const Reduction& over, const Array& v) {
    return variance(over, v, degrees_of_freedom(over, ddof));
  });
}

Array stddev(const Operand& x, const Axes& axes, bool keepdims, int ddof) {
  return statistic("stddev", x, axes, keepdims, [&](const Reduction& over, const Array& v) {
    return standard_deviation(over, v, degrees_of_freedom(over, ddof));
  });
}

Array norm(const Operand& x, const Axes& axes, bool keepdims) {
  return statistic("norm", x, axes, keepdims, [&](const Reduction& /*over*/, const Array& v) {
    return ir::euclidean_norm({v}, ir::sorted_axes(axes, v.type()));
  });
}

}  // namespace weft
