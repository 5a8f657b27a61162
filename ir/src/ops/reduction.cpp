#include <weft/ops.h>

#include <algorithm>

#include "ir/src/ops/operands.h"

namespace weft {
namespace {

using ir::Arrays;
using ir::OpScope;
using ir::ScalarOp;

/// The axes that one call reduces, and the shape that its result takes.
class Reduction {
 public:
  Reduction(const Operand& x, const Axes& axes, bool keepdims)
      : type_(ir::type_of(x)), axes_(ir::sorted_axes(axes, type_)), keepdims_(keepdims) {}

  DType dtype() const { return type_.dtype; }
  /// How many elements go into each result.
  std::int64_t count() const { return Type{type_.dtype, ir::pick(type_.shape, axes_)}.size(); }

  Array apply(ScalarOp op, const Array& x) const {
    ir::require(x.dtype(), ir::info(op).accepts);
    return ir::reduce(op, x, axes_);
  }
  Array sum(const Array& x) const { return apply(ScalarOp::kAdd, x); }
  Array spread(const Array& reduced) const { return ir::spread(reduced, type_.shape, axes_); }

  Array extreme(ScalarOp op, const Array& x) const {
    if (count() == 0) {
      ir::fail(type_, " has no elements along axes ", axes_, ", so it has no ", ir::info(op).name,
               ".\n  Pad it with a neutral value first.");
    }
    return apply(op, x);
  }

  Array finish(const Array& reduced) const {
    if (!keepdims_) return reduced;
    Shape shape = type_.shape;
    for (const int axis : axes_) shape[axis] = 1;
    return ir::reshape(reduced, shape);
  }

 private:
  Type type_;
  ir::AxisList axes_;
  bool keepdims_;
};

Array accumulate(const char* name, ScalarOp op, const Operand& x, const Axes& axes, bool keepdims) {
  const OpScope scope(name, x.where());
  const Reduction over(x, axes, keepdims);
  return over.finish(over.apply(op, ir::cast(x, ir::at_least_integer(over.dtype()))));
}

Array extreme(const char* name, ScalarOp op, const Operand& x, const Axes& axes, bool keepdims) {
  const OpScope scope(name, x.where());
  const Reduction over(x, axes, keepdims);
  return over.finish(over.extreme(op, x.array()));
}

Array quantify(const char* name, ScalarOp op, const Operand& x, const Axes& axes, bool keepdims) {
  const OpScope scope(name, x.where());
  const Reduction over(x, axes, keepdims);
  return over.finish(over.apply(op, ir::cast(x, boolean)));
}

/// Runs `f` in a float dtype of at least 32 bits, and rounds its result if `x` is of a half type.
Array statistic(const char* name, const Operand& x, const Axes& axes, bool keepdims,
                absl::FunctionRef<Array(const Reduction&, const Array&)> f) {
  const OpScope scope(name, x.where());
  const Reduction over(x, axes, keepdims);
  const DType dtype = ir::at_least_float(over.dtype());
  const Array result = f(over, ir::cast(x, ir::widened(dtype)));
  return over.finish(ir::is_half(dtype) ? ir::convert(result, dtype) : result);
}

Array squared_magnitude(const Array& x) { return real(x * conj(x)); }

Array average(const Reduction& over, const Array& x) { return over.sum(x) / over.count(); }

/// Two passes: the mean square less the squared mean would cancel far from zero.
Array variance(const Reduction& over, const Array& x, int ddof) {
  const Array deviation = x - over.spread(average(over, x));
  return over.sum(squared_magnitude(deviation)) / std::max<std::int64_t>(over.count() - ddof, 0);
}

Array position_of(const char* name, ScalarOp op, const Operand& x, std::optional<int> axis,
                  bool keepdims) {
  const OpScope scope(name, x.where());
  const ir::Along line(x, axis);
  const Reduction over(line.x, line.axis, /*keepdims=*/false);
  // The extreme of a line with a NaN is NaN, which equals nothing; then only the NaNs are hits.
  Array hit = line.x == over.spread(over.extreme(op, line.x));
  if (ir::is_float(over.dtype())) hit |= isnan(line.x);
  const Array candidates = where(hit, ir::iota(i32, hit.shape(), line.axis), line.length() - 1);
  return Reduction(x, axis ? Axes(*axis) : Axes(), keepdims)
      .finish(over.apply(ScalarOp::kMin, candidates));
}

Array running(const char* name, ScalarOp op, const Operand& x, std::optional<int> axis) {
  const OpScope scope(name, x.where());
  const ir::Along line(x, axis);
  const DType dtype = ir::at_least_integer(line.x.dtype());
  const Array xs = ir::move_axis(ir::convert(line.x, ir::widened(dtype)), line.axis, 0);
  const Type element = ir::unstacked(xs.type());
  const ir::GraphPtr combine = ir::build_graph(
      {element, element}, [&](const Arrays& pair) { return Arrays{ir::map(op, pair)}; });
  const Array ys =
      ir::bind_one({ir::Op::kAssociativeScan, ir::AssociativeScanAttrs{}, {combine}}, {xs});
  return ir::convert(ir::move_axis(ys, 0, line.axis), dtype);
}

}  // namespace

Array sum(const Operand& x, const Axes& axes, bool keepdims) {
  return accumulate("sum", ScalarOp::kAdd, x, axes, keepdims);
}

Array prod(const Operand& x, const Axes& axes, bool keepdims) {
  return accumulate("prod", ScalarOp::kMul, x, axes, keepdims);
}

Array max(const Operand& x, const Axes& axes, bool keepdims) {
  return extreme("max", ScalarOp::kMax, x, axes, keepdims);
}

Array min(const Operand& x, const Axes& axes, bool keepdims) {
  return extreme("min", ScalarOp::kMin, x, axes, keepdims);
}

Array any(const Operand& x, const Axes& axes, bool keepdims) {
  return quantify("any", ScalarOp::kMax, x, axes, keepdims);
}

Array all(const Operand& x, const Axes& axes, bool keepdims) {
  return quantify("all", ScalarOp::kMin, x, axes, keepdims);
}

Array allclose(const Operand& a, const Operand& b, double rtol, double atol) {
  const OpScope scope("allclose", a.where());
  return all(isclose(a, b, rtol, atol));
}

Array mean(const Operand& x, const Axes& axes, bool keepdims) {
  return statistic("mean", x, axes, keepdims,
                   [](const Reduction& over, const Array& v) { return average(over, v); });
}

Array var(const Operand& x, const Axes& axes, bool keepdims, int ddof) {
  return statistic("var", x, axes, keepdims,
                   [&](const Reduction& over, const Array& v) { return variance(over, v, ddof); });
}

Array stddev(const Operand& x, const Axes& axes, bool keepdims, int ddof) {
  return statistic("stddev", x, axes, keepdims, [&](const Reduction& over, const Array& v) {
    return sqrt(variance(over, v, ddof));
  });
}

Array norm(const Operand& x, const Axes& axes, bool keepdims) {
  return statistic("norm", x, axes, keepdims, [](const Reduction& over, const Array& v) {
    return sqrt(over.sum(squared_magnitude(v)));
  });
}

Array logsumexp(const Operand& x, const Axes& axes, bool keepdims) {
  return statistic("logsumexp", x, axes, keepdims, [](const Reduction& over, const Array& v) {
    // Any shift gives the same function, so it is a constant to every derivative.
    const Array peak = stop_gradient(over.apply(ScalarOp::kMax, real(v)));
    const Array shift = where(isfinite(peak), peak, 0);
    return log(over.sum(exp(v - over.spread(shift)))) + shift;
  });
}

Array argmax(const Operand& x, std::optional<int> axis, bool keepdims) {
  return position_of("argmax", ScalarOp::kMax, x, axis, keepdims);
}

Array argmin(const Operand& x, std::optional<int> axis, bool keepdims) {
  return position_of("argmin", ScalarOp::kMin, x, axis, keepdims);
}

Array cumsum(const Operand& x, std::optional<int> axis) {
  return running("cumsum", ScalarOp::kAdd, x, axis);
}

Array cumprod(const Operand& x, std::optional<int> axis) {
  return running("cumprod", ScalarOp::kMul, x, axis);
}

}  // namespace weft
