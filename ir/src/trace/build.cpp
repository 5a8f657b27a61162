#include "ir/src/trace/build.h"

#include <utility>

#include "ir/src/array/open_trace.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/memo.h"
#include "ir/src/trace/number.h"

namespace weft::ir {

Array bind_one(Primitive primitive, const Arrays& inputs) {
  return ir::bind(std::move(primitive), inputs).at(0);
}

Array constant(const Literal& value) { return bind_one({Op::kConstant, ConstantAttrs{value}}, {}); }

Array constant(DType dtype, const detail::Scalar& number) {
  return constant(make_literal(dtype, number));
}

Array filled(const Type& type, const detail::Scalar& number) {
  return broadcast(constant(type.dtype, number), type.shape, {});
}

Array iota(DType dtype, std::int64_t size) {
  return bind_one({Op::kIota, IotaAttrs{dtype, size}}, {});
}

Array iota(DType dtype, const Shape& shape, int axis) {
  return broadcast(iota(dtype, shape.at(axis)), shape, {axis});
}

Array map(ScalarOp op, const Arrays& operands) {
  return bind_one({Op::kMap, MapAttrs{op}}, operands);
}

Array convert(const Array& x, DType to) {
  if (x.dtype() == to) return settled(x);
  return bind_one({Op::kMap, MapAttrs{ScalarOp::kConvert, to}}, {exact(x)});
}

Array bitcast(const Array& x, DType to) {
  return x.dtype() == to ? x : bind_one({Op::kMap, MapAttrs{ScalarOp::kBitcast, to}}, {x});
}

Array broadcast(const Array& x, const Shape& shape, const AxisList& axes) {
  return x.shape() == shape ? x : bind_one({Op::kBroadcast, BroadcastAttrs{shape, axes}}, {x});
}

Array broadcast_axis(const Array& x, int axis, std::int64_t length) {
  return broadcast(x, inserted(x.shape(), axis, length), other_axes(x.rank() + 1, {axis}));
}

Array reshape(const Array& x, const Shape& shape) {
  return x.shape() == shape ? x : bind_one({Op::kReshape, ReshapeAttrs{shape}}, {x});
}

Array transpose(const Array& x, const AxisList& axes) {
  return axes == range(0, x.rank()) ? x : bind_one({Op::kTranspose, TransposeAttrs{axes}}, {x});
}

Array move_axis(const Array& x, int from, int to) {
  return ir::transpose(x, inserted(other_axes(x.rank(), {from}), to, from));
}

Array slice(const Array& x, SliceAttrs attrs) {
  const bool whole = attrs.sizes == x.shape() && attrs.starts == Shape(x.rank(), 0) &&
                     attrs.steps == Shape(x.rank(), 1);
  return whole ? x : bind_one({Op::kSlice, std::move(attrs)}, {x});
}

Array slice_axis(const Array& x, int axis, std::int64_t start, std::int64_t size,
                 std::int64_t step) {
  SliceAttrs attrs{Shape(x.rank(), 0), x.shape(), Shape(x.rank(), 1)};
  attrs.starts.at(axis) = start;
  attrs.sizes.at(axis) = size;
  attrs.steps.at(axis) = step;
  return ir::slice(x, std::move(attrs));
}

Array concat(const Arrays& parts, int axis) {
  return parts.size() == 1 ? parts[0] : bind_one({Op::kConcat, AxisAttrs{axis}}, parts);
}

Array reduce(ScalarOp op, const Array& x, const AxisList& axes) {
  return axes.empty() ? x : bind_one({Op::kReduce, ReduceAttrs{op, axes}}, {x});
}

Array dot(const Array& lhs, const Array& rhs, DotAttrs attrs) {
  return bind_one({Op::kDot, std::move(attrs)}, {lhs, rhs});
}

Array gather(const Array& operand, const Arrays& indices, IndexAttrs attrs) {
  attrs.add = false;
  return bind_one({Op::kGather, std::move(attrs)}, join(Arrays{operand}, indices));
}

Array scatter(const Array& operand, const Array& windows, const Arrays& indices, IndexAttrs attrs) {
  return bind_one({Op::kScatter, std::move(attrs)}, join(Arrays{operand, windows}, indices));
}

Arrays scan(std::int64_t length, const Arrays& carry, const Arrays& xs, ArrayFn step, bool reverse,
            const Checkpointing& checkpoint) {
  const Traced body = trace(join(types_of(carry), each(types_of(xs), unstacked)), step);
  const ScanAttrs attrs{length, count(body.captures), count(carry), reverse, false, checkpoint};
  return ir::bind({Op::kScan, attrs, {body.graph}}, join(body.captures, carry, xs));
}

Arrays composite(CompositeAttrs attrs, const Arrays& operands, ArrayFn body) {
  if (!is_tracing()) return body(operands);
  return ir::bind({Op::kComposite, std::move(attrs), {build_graph(types_of(operands), body)}},
                  operands);
}

Arrays outlined(const CompositeAttrs& identity, const Arrays& operands, ArrayFn body) {
  const Arrays inputs = each(operands, settled);
  const Types types = types_of(inputs);
  const Location where = call_site().where;
  const GraphPtr graph = memoize(
      "outlined", Graph(), [&] { return build_graph(types, body); },
      std::string_view(identity.name), identity.attributes, types,
      std::string_view(where.file != nullptr ? where.file : ""), where.line);
  return ir::bind({Op::kCall, {}, {graph}}, inputs);
}

}  // namespace weft::ir
