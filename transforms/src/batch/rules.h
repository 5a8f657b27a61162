// The batching rules. Each takes an equation of the program for one example, and records what
// computes it for all of them. A batch axis stays where it is whenever the op allows.
#pragma once

#include "transforms/src/batch/lanes.h"

namespace weft::transforms {

/// A body for the whole batch. If the batch is masked, the graph takes the mask first.
Batched batch_body(const Batch& batch, const ir::GraphPtr& body, const BatchAxes& in_axes);
/// Records the equations of `batch_body` in the current trace.
LanesList inline_batched(const Batch& batch, const ir::GraphPtr& body, const LanesList& in);

// First-order rules may assume that an input is batched.
Lanes batch_map(const Batch& batch, const ir::Primitive& map, const LanesList& in);
Lanes batch_broadcast(const Batch& batch, const ir::BroadcastAttrs& attrs, const Lanes& x);
Lanes batch_reshape(const Batch& batch, const ir::ReshapeAttrs& attrs, const Lanes& x);
Lanes batch_transpose(const ir::TransposeAttrs& attrs, const Lanes& x);
Lanes batch_slice(const Batch& batch, const ir::SliceAttrs& attrs, const Lanes& x);
Lanes batch_concat(const Batch& batch, const ir::AxisAttrs& attrs, const LanesList& in);
Lanes batch_reduce(const ir::ReduceAttrs& attrs, const Lanes& x);
Lanes batch_dot(const ir::DotAttrs& attrs, const Lanes& lhs, const Lanes& rhs);
Lanes batch_argsort(const ir::AxisAttrs& attrs, const Lanes& x);
Lanes batch_gather(const Batch& batch, const ir::IndexAttrs& attrs, const LanesList& in);
Lanes batch_scatter(const Batch& batch, const ir::IndexAttrs& attrs, const LanesList& in);
LanesList batch_extension(const Batch& batch, const ir::Primitive& call, const LanesList& in);

// These also see equations whose inputs are all shared, if they hold a while loop, a collective or
// an effect.
Lanes batch_collective(const Batch& batch, const ir::Primitive& p, const LanesList& in);
void batch_effect(const Batch& batch, const ir::Primitive& effect, const LanesList& in);
LanesList batch_scan(const Batch& batch, const ir::Primitive& loop, const LanesList& in);
LanesList batch_while(const Batch& batch, const ir::Primitive& loop, const LanesList& in);
LanesList batch_associative_scan(const Batch& batch, const ir::Primitive& loop,
                                 const LanesList& in);
LanesList batch_cond(const Batch& batch, const ir::Primitive& cond, const LanesList& in);
LanesList batch_call(const Batch& batch, const ir::Primitive& call, const LanesList& in);
LanesList batch_custom(const Batch& batch, const ir::Primitive& call, const LanesList& in);

}  // namespace weft::transforms
