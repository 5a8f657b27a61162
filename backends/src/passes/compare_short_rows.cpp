// Where each example has a row of a few elements, a lookup in it or a sort of it would go an
// element at a time. A comparison with each of the elements keeps the examples in their lanes.
#include "ir/src/ops/ops.h"

#include "backends/src/passes/passes.h"
#include "backends/src/passes/rows.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

/// The elements at `position` along `axis`, repeated along it.
Array spread_entry(const Array& x, int axis, std::int64_t position) {
  const Array entry =
      ir::reshape(ir::slice_axis(x, axis, position, 1), ir::erased(x.shape(), axis));
  return ir::broadcast_axis(entry, axis, x.shape()[axis]);
}

Array argsort_by_comparing(const Array& x, int axis) {
  const Array keys = sort_keys(x);
  const Array places = ir::iota(i32, x.shape(), axis);
  const auto length = static_cast<int>(x.shape()[axis]);
  Array ranks = ir::filled(places.type(), 0);
  for (int j = 0; j < length; ++j) {
    const Array other = spread_entry(keys, axis, j);
    ranks = ranks + ir::convert((other < keys) | ((other == keys) & (places > j)), i32);
  }
  Array order = ir::filled(places.type(), 0);
  for (int j = 1; j < length; ++j) order = where(spread_entry(ranks, axis, j) == places, j, order);
  return order;
}

Array gather_by_comparing(const Array& operand, const Array& index, const ir::IndexAttrs& attrs,
                          const Type& windows) {
  // The axis of the windows that each of the operand's becomes.
  AxisList becomes;
  for (int axis = 0, next = index.rank(); axis < operand.rank(); ++axis) {
    const int batch = ir::position(attrs.operand_batch, axis);
    becomes.push_back(batch < 0 ? next++ : attrs.index_batch[batch]);
  }
  AxisList sorted = becomes;
  std::ranges::sort(sorted);
  const AxisList order = ir::each(sorted, [&](int axis) { return ir::position(becomes, axis); });
  const auto window_at = [&](int position) {
    return ir::broadcast(ir::transpose(ir::slice_axis(operand, attrs.axes[0], position, 1), order),
                         windows.shape, sorted);
  };
  const Array wanted = ir::broadcast(index, windows.shape, ir::range(0, index.rank()));
  const auto length = static_cast<int>(operand.shape()[attrs.axes[0]]);
  Array result = window_at(0);
  for (int j = 1; j < length; ++j)
    result = ir::map(ScalarOp::kSelect, {wanted >= j, window_at(j), result});
  if (!attrs.drop) return result;
  const Array zero = ir::broadcast(ir::constant(ir::Literal{windows.dtype}), windows.shape, {});
  return ir::map(ScalarOp::kSelect, {(wanted >= 0) & (wanted < length), result, zero});
}

}  // namespace

GraphPtr compare_short_rows(const GraphPtr& graph, std::int64_t lanes) {
  const auto is_short = [&](std::int64_t length) { return length > 0 && length < lanes; };
  const auto has_short_rows = [&](const Graph& around, const Equation& e) {
    if (e.op != Op::kArgsort && e.op != Op::kGather) return false;
    const Shape& shape = around.types[e.inputs[0]].shape;
    if (e.op == Op::kArgsort) return is_short(shape[e.as<ir::AxisAttrs>().axis]);
    const auto& attrs = e.as<ir::IndexAttrs>();
    return attrs.axes.size() == 1 && attrs.sizes[attrs.axes[0]] == 1 &&
           is_short(shape[attrs.axes[0]]) && is_short(product(attrs.sizes)) &&
           around.types[e.inputs[1]].size() >= lanes;
  };
  return replace_if(graph, has_short_rows, [](const Primitive& p, const Arrays& in) {
    return Arrays{p.op == Op::kArgsort ? argsort_by_comparing(in[0], p.as<ir::AxisAttrs>().axis)
                                       : gather_by_comparing(in[0], in[1], p.as<ir::IndexAttrs>(),
                                                             ir::infer(p, ir::types_of(in))[0])};
  });
}

}  // namespace weft::backends
