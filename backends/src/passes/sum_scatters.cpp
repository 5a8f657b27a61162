// A scatter whose windows each cover much of its operand, as in the gradient of a convolution, can
// be turned inside out: each element of the result reads from every window the element that lands
// on it, if one does. No two threads then write to one place.
#include "ir/src/ops/ops.h"

#include <algorithm>

#include "backends/src/passes/expand.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/core/limits.h"
#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

bool has_wide_windows(const ir::IndexAttrs& attrs, const Type& operand, const Type& positions) {
  const auto is_run = [&](int axis) { return attrs.sizes[axis] > 1; };
  return attrs.add && !attrs.unique && attrs.operand_batch.empty() && positions.size() > 1 &&
         operand.size() > 0 && operand.dtype != boolean &&
         1 + ir::count(attrs.axes) + operand.rank() <= ir::kMaxRank &&
         std::any_of(attrs.axes.begin(), attrs.axes.end(), is_run) &&
         !ir::is_thin(product(attrs.sizes) + 1, operand.size());
}

Array summed_scatter(const ir::IndexAttrs& attrs, const Array& operand, const Array& windows,
                     const Arrays& indices) {
  const Shape count{indices[0].size()};
  const Shape lengths = ir::pick(operand.shape(), attrs.axes);
  const Shape pairs = ir::join(count, lengths);  // of a window and a place in the operand
  ir::IndexAttrs read{{}, ir::join(Shape{1}, attrs.sizes), {0}, {0}, /*drop=*/true};
  Arrays within;
  for (int k = 0; k < ir::count(indices); ++k) {
    const int axis = attrs.axes[k];
    const Array wanted = ir::reshape(ir::convert(indices[k], i64), count);
    Array start = clip(wanted, 0, lengths[k] - attrs.sizes[axis]);
    if (attrs.drop) start = where(start == wanted, start, lengths[k]);
    within.push_back(ir::iota(i64, pairs, 1 + k) - ir::broadcast(start, pairs, {0}));
    read.axes.push_back(1 + axis);
    read.sizes[1 + axis] = 1;
  }
  const Array landed = ir::gather(ir::reshape(windows, ir::join(count, attrs.sizes)), within, read);
  const AxisList order = ir::join(attrs.axes, ir::other_axes(operand.rank(), attrs.axes));
  const Array by_place = ir::reshape(landed, ir::join(count, ir::pick(operand.shape(), order)));
  const AxisList back = ir::each(ir::inverse_permutation(order), [](int axis) { return 1 + axis; });
  return operand + sum(ir::transpose(by_place, ir::join(AxisList{0}, back)), 0);
}

}  // namespace

GraphPtr sum_scatters(const GraphPtr& graph) {
  return replace_op(graph, Op::kScatter, [](const Primitive& scatter, const Arrays& in) {
    const auto& attrs = scatter.as<ir::IndexAttrs>();
    if (!has_wide_windows(attrs, in[0].type(), in[2].type())) return ir::bind(scatter, in);
    return Arrays{summed_scatter(attrs, in[0], in[1], ir::sublist(in, 2))};
  });
}

}  // namespace weft::backends
