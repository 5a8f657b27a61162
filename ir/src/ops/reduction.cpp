#include "ir/src/ops/reduction.h"

#include "ir/src/ops/ops.h"

#include <algorithm>

namespace weft {
namespace {

using ir::Arrays;
using ir::OpScope;
using ir::Reduction;
using ir::ScalarOp;

Array accumulate(const char* name, ScalarOp op, const Operand& x, const Axes& axes, bool keepdims) {
  const OpScope scope(name, x.where());
  const Reduction over(x, axes, keepdims);
  return ir::keeping_digits({x}, ir::total_dtype(over.dtype(), over.count()), [&](DType dtype) {
    return over.finish(over.apply(op, ir::cast(x, dtype)));
  });
}

Array extreme(const char* name, ScalarOp op, const Operand& x, const Axes& axes, bool keepdims) {
  const OpScope scope(name, x.where());
  const Reduction over(x, axes, keepdims);
  return ir::moving(x, [&](const Array& v) { return over.finish(over.extreme(op, v)); });
}

Array quantify(const char* name, ScalarOp op, const Operand& x, const Axes& axes, bool keepdims) {
  const OpScope scope(name, x.where());
  const Reduction over(x, axes, keepdims);
  return over.finish(over.apply(op, ir::cast(x, boolean)));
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
  const bool is_total = op == ScalarOp::kAdd || op == ScalarOp::kMul;
  const DType dtype = is_total ? ir::total_dtype(line.x.dtype(), line.length()) : line.x.dtype();
  ir::require(dtype, ir::info(op).accepts);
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

Array cummax(const Operand& x, std::optional<int> axis) {
  return running("cummax", ScalarOp::kMax, x, axis);
}

Array cummin(const Operand& x, std::optional<int> axis) {
  return running("cummin", ScalarOp::kMin, x, axis);
}

Array count_nonzero(const Operand& x, const Axes& axes, bool keepdims) {
  const OpScope scope("count_nonzero", x.where());
  return sum(x != 0, axes, keepdims);
}

Array diff(const Operand& x, int order, int axis) {
  const OpScope scope("diff", x.where());
  if (order < 0) ir::fail("the order must not be negative, but is ", order, ".");
  const ir::Along line(x, axis);
  Array result = ir::convert(line.x, ir::widened(line.x.dtype()));
  for (std::int64_t left = line.length() - 1;
       left >= std::max<std::int64_t>(line.length() - order, 0); --left) {
    const Array before = ir::slice_axis(result, line.axis, 0, left);
    const Array after = ir::slice_axis(result, line.axis, left > 0 ? 1 : 0, left);
    result = result.dtype() == boolean ? after != before : after - before;
  }
  return ir::convert(result, line.x.dtype());
}

}  // namespace weft
