#include "transforms/src/batch/lanes.h"
#include "ir/src/core/thresholds.h"

namespace weft::transforms {

using namespace ir;

Shape Lanes::example_shape() const {
  return batched() ? erased(array.shape(), axis) : array.shape();
}

int Lanes::lift(int example_axis) const {
  return batched() && example_axis >= axis ? example_axis + 1 : example_axis;
}

AxisList Lanes::lift(const AxisList& example_axes) const {
  return each(example_axes, [&](int example_axis) { return lift(example_axis); });
}

LanesList with_axes(const Arrays& arrays, const BatchAxes& axes) {
  return each(range(0, count(arrays)), [&](int i) { return Lanes{arrays[i], axes[i]}; });
}

Arrays arrays_of(const LanesList& values) {
  return each(values, [](const Lanes& x) { return x.array; });
}

BatchAxes axes_of(const LanesList& values) {
  return each(values, [](const Lanes& x) { return x.axis; });
}

int leading_axis(const LanesList& values) {
  int axis = kShared;
  for (const Lanes& x : values) {
    if (x.batched() && (axis == kShared || x.axis < axis)) axis = x.axis;
  }
  return axis;
}

bool keeps_idle_lanes(const Source& source, const Type& example) {
  const Change most = example.bytes() < kBytesWorthABranch ? Change::kWindows : Change::kAll;
  return source.param >= 0 && source.change <= most;
}

Array Batch::any_active() const {
  return bind_one({Op::kReduce, ReduceAttrs{ScalarOp::kMax, {0}, /*any_lane=*/true}}, {active});
}

Array Batch::at(const Lanes& x, int axis) const {
  if (x.axis == axis) return x.array;
  WEFT_CHECK(axis != kShared);
  return x.batched() ? ir::move_axis(x.array, x.axis, axis) : broadcast_axis(x.array, axis, size);
}

Arrays Batch::at(const LanesList& values, int axis) const {
  return at(values, BatchAxes(values.size(), axis));
}

Arrays Batch::at(const LanesList& values, const BatchAxes& axes) const {
  return each(range(0, count(values)), [&](int i) { return at(values[i], axes[i]); });
}

Batch Batch::only(const Array& chosen) const {
  return with_mask(masked() ? ir::map(ScalarOp::kAnd, {active, chosen}) : chosen);
}

Lanes Batch::where_active(const Lanes& x, const Lanes& otherwise) const {
  const int axis = std::max(leading_axis({x, otherwise}), 0);
  const Array chosen = at(x, axis);
  const Array mask = ir::broadcast(active, chosen.shape(), {axis});
  return {ir::map(ScalarOp::kSelect, {mask, chosen, at(otherwise, axis)}), axis};
}

Lanes Batch::zero_idle(const Lanes& x) const {
  if (!masked() || !x.batched() || !is_inexact(x.array.dtype())) return x;
  return where_active(x, {filled(x.array.type(), 0), x.axis});
}

}  // namespace weft::transforms
