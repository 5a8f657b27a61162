// The batching rule for collectives: vmap as a binder of named axes; see Note [Named axes].
#include "ir/src/trace/named_axes.h"
#include "transforms/src/batch/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

using Kind = CollectiveAttrs::Kind;

/// `x`, with a value that changes no result in its idle lanes.
Lanes neutral_when_idle(const Batch& batch, Kind kind, const Lanes& x) {
  if (!batch.masked()) return x;
  const Array neutral = constant(identity_of(reduction_of(kind), x.array.dtype()));
  return batch.where_active(x, {ir::broadcast(neutral, x.example_shape(), {})});
}

Lanes join_lanes(const Batch& batch, Kind kind, const Lanes& x) {
  const int axis = kind == Kind::kGather ? 0 : std::max(x.axis, 0);
  const Array all = batch.at(x, axis);
  const Lanes joined{kind == Kind::kGather ? all : ir::reduce(reduction_of(kind), all, {axis})};
  // If every lane is idle this may be infinite, and only a batched value is kept from gradients.
  return batch.masked() ? Lanes{batch.at(joined, 0), 0} : joined;
}

}  // namespace

Lanes batch_collective(const Batch& batch, const Primitive& p, const LanesList& in) {
  const auto& [kind, axis, size] = p.as<CollectiveAttrs>();
  const bool own = axis == batch.name;
  if (own && size != batch.size) {
    fail("this was traced for an axis \"", axis.text, "\" of ", size, " lanes, but the batch has ",
         batch.size, ".\n  Trace it again inside this vmap.");
  }
  if (kind == Kind::kIndex) return own ? Lanes{ir::iota(i32, size), 0} : Lanes{bind_one(p, {})};
  const Lanes x = neutral_when_idle(batch, kind, in[0]);
  if (own) return join_lanes(batch, kind, x);
  return {bind_one(p, {x.array}), kind == Kind::kGather ? x.axis + 1 : x.axis};
}

}  // namespace weft::transforms
