// Batching rules for elementwise ops, reductions, products and sorts.
#include "transforms/src/batch/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// The axes of one side of a product that are neither batched over nor summed over.
AxisList free_axes(const Array& x, const AxisList& batch_axes, const AxisList& contracted) {
  return other_axes(x.rank(), join(batch_axes, contracted));
}

}  // namespace

Lanes batch_map(const Batch& batch, const Primitive& map, const LanesList& in) {
  const int axis = leading_axis(in);
  return {bind_one(map, batch.at(in, axis)), axis};
}

Lanes batch_reduce(const ReduceAttrs& attrs, const Lanes& x) {
  const AxisList axes = x.lift(attrs.axes);
  return {ir::reduce(attrs.op, x.array, axes), position(other_axes(x.array.rank(), axes), x.axis)};
}

Lanes batch_dot(const DotAttrs& attrs, const Lanes& lhs, const Lanes& rhs) {
  DotAttrs dims{lhs.lift(attrs.lhs_batch), rhs.lift(attrs.rhs_batch), lhs.lift(attrs.lhs_contract),
                rhs.lift(attrs.rhs_contract), attrs.zero_wins};
  if (lhs.batched() && rhs.batched()) {
    dims.lhs_batch = inserted(dims.lhs_batch, 0, lhs.axis);
    dims.rhs_batch = inserted(dims.rhs_batch, 0, rhs.axis);
    return {ir::dot(lhs.array, rhs.array, dims), 0};
  }

  // Against a shared operand the batch is one more free axis, so there is one larger product.
  const int first_free = count(dims.lhs_batch);
  const AxisList left = free_axes(lhs.array, dims.lhs_batch, dims.lhs_contract);
  const AxisList right = free_axes(rhs.array, dims.rhs_batch, dims.rhs_contract);
  if (lhs.batched()) {
    return {ir::dot(lhs.array, rhs.array, dims), first_free + position(left, lhs.axis)};
  }
  if (count(right) == 1) {  // a matrix times a vector: swapping them puts the batch in front
    const DotAttrs swapped{dims.rhs_batch, dims.lhs_batch, dims.rhs_contract, dims.lhs_contract,
                           dims.zero_wins};
    return {ir::dot(rhs.array, lhs.array, swapped), first_free};
  }
  return {ir::dot(lhs.array, rhs.array, dims),
          first_free + count(left) + position(right, rhs.axis)};
}

Lanes batch_argsort(const AxisAttrs& attrs, const Lanes& x) {
  return {bind_one({Op::kArgsort, AxisAttrs{x.lift(attrs.axis)}}, {x.array}), x.axis};
}

}  // namespace weft::transforms
