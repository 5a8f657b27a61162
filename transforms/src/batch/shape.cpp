// Batching rules for the ops that rearrange elements.
#include "transforms/src/batch/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// The first place in `shape` before which there are `outer` elements, or -1.
int boundary(const Shape& shape, std::int64_t outer) {
  std::int64_t elements = 1;
  for (int axis = 0; axis < count(shape); ++axis) {
    if (elements == outer) return axis;
    elements *= shape[axis];
  }
  return elements == outer ? count(shape) : -1;
}

}  // namespace

Lanes batch_broadcast(const Batch& batch, const BroadcastAttrs& attrs, const Lanes& x) {
  Lanes y{{}, x.axis == 0 ? 0 : attrs.axes[x.axis - 1] + 1};
  y.array = ir::broadcast(x.array, inserted(attrs.shape, y.axis, batch.size),
                          inserted(y.lift(attrs.axes), x.axis, y.axis));
  return y;
}

Lanes batch_reshape(const Batch& batch, const ReshapeAttrs& attrs, const Lanes& x) {
  const Type outer{x.array.dtype(), sublist(x.array.shape(), 0, x.axis)};
  const int axis = boundary(attrs.shape, outer.size());
  if (axis < 0) return batch_reshape(batch, attrs, {batch.at(x, 0), 0});
  return {ir::reshape(x.array, inserted(attrs.shape, axis, batch.size)), axis};
}

Lanes batch_transpose(const TransposeAttrs& attrs, const Lanes& x) {
  return {ir::transpose(x.array, inserted(x.lift(attrs.axes), x.axis, x.axis)), x.axis};
}

Lanes batch_slice(const Batch& batch, const SliceAttrs& attrs, const Lanes& x) {
  SliceAttrs whole_batch{inserted(attrs.starts, x.axis, 0),
                         inserted(attrs.sizes, x.axis, batch.size),
                         inserted(attrs.steps, x.axis, 1)};
  return {ir::slice(x.array, std::move(whole_batch)), x.axis};
}

Lanes batch_concat(const Batch& batch, const AxisAttrs& attrs, const LanesList& in) {
  Lanes y{{}, leading_axis(in)};
  y.array = ir::concat(batch.at(in, y.axis), y.lift(attrs.axis));
  return y;
}

}  // namespace weft::transforms
