// Batching rules for gather and scatter; see Note [Gather and scatter].
//
// The operand's batch axis never moves, so a scatter that was in place stays so. With shared
// indices it becomes a whole axis of each window. With batched indices the batch is an axis of the
// positions too, and the two are paired.
#include "ir/src/core/origin.h"
#include "transforms/src/batch/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// The same windows, for every example.
struct Windows {
  IndexAttrs attrs;
  Arrays indices;
  int axis = 0;  // the batch's, in the array of windows
};

Windows batch_windows(const Batch& batch, IndexAttrs attrs, const Lanes& operand,
                      const LanesList& indices) {
  attrs.axes = operand.lift(attrs.axes);
  attrs.operand_batch = operand.lift(attrs.operand_batch);
  const int axis = leading_axis(indices);
  if (axis == kShared) {
    attrs.sizes = inserted(attrs.sizes, operand.axis, batch.size);
    const int in_window =
        position(other_axes(operand.array.rank(), attrs.operand_batch), operand.axis);
    return {std::move(attrs), arrays_of(indices), indices[0].array.rank() + in_window};
  }
  attrs.index_batch = Lanes{{}, axis}.lift(attrs.index_batch);
  if (operand.batched()) {
    attrs.sizes = inserted(attrs.sizes, operand.axis, 1);
    attrs.operand_batch = inserted(attrs.operand_batch, 0, operand.axis);
    attrs.index_batch = inserted(attrs.index_batch, 0, axis);
  }
  return {std::move(attrs), batch.at(indices, axis), axis};
}

/// Updates that would leave the operand as it is, bit for bit.
Array no_change(const Array& operand, const Windows& windows, const Type& type) {
  if (!windows.attrs.add) return ir::gather(operand, windows.indices, windows.attrs);
  detail::Scalar zero = -0.0;  // adding +0 would change -0
  if (ir::is_complex(type.dtype)) {
    zero.kind = detail::Scalar::Kind::kComplex;
    zero.imag = -0.0;
  }
  return filled(type, zero);
}

}  // namespace

Lanes batch_gather(const Batch& batch, const IndexAttrs& attrs, const LanesList& in) {
  const Windows windows = batch_windows(batch, attrs, in[0], sublist(in, 1));
  return {ir::gather(in[0].array, windows.indices, windows.attrs), windows.axis};
}

Lanes batch_scatter(const Batch& batch, const IndexAttrs& attrs, const LanesList& in) {
  const Lanes operand = in[0].batched() ? in[0] : Lanes{batch.at(in[0], 0), 0};
  const Windows windows = batch_windows(batch, attrs, operand, sublist(in, 2));
  Lanes updates{batch.at(in[1], windows.axis), windows.axis};
  if (batch.masked() && in[0].batched()) {
    // Masking the values and not the indices keeps shared indices shared.
    const Array kept = no_change(operand.array, windows, updates.array.type());
    const OriginScope origin(Role::kIdleWrite);
    updates = batch.where_active(updates, {kept, windows.axis});
  }
  return {ir::scatter(operand.array, updates.array, windows.indices, windows.attrs), operand.axis};
}

}  // namespace weft::transforms
