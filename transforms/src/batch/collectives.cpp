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

/// A slice for each run of sources at even steps, so that a shift or a reversal is one or two.
Array permuted(const Array& all, const AxisList& sources) {
  Arrays runs;
  for (int first = 0, end = 1; first < count(sources); first = end++) {
    const int source = sources[first];
    const int step =
        end < count(sources) && source >= 0 && sources[end] >= 0 ? sources[end] - source : 0;
    const auto goes_on = [&] {
      return sources[end] == source + step * (end - first) && (sources[end] < 0) == (source < 0);
    };
    while (end < count(sources) && goes_on()) ++end;
    runs.push_back(source < 0 ? filled(stacked(unstacked(all.type()), end - first), 0)
                              : slice_axis(all, 0, source, end - first, step != 0 ? step : 1));
  }
  return runs.empty() ? all : ir::concat(runs, 0);
}

Lanes join_lanes(const Batch& batch, const CollectiveAttrs& attrs, const Lanes& x) {
  const Kind kind = attrs.kind;
  if (kind == Kind::kAllToAll) return {batch.at(x, 0), 1};
  if (kind == Kind::kPermute) return {permuted(batch.at(x, 0), attrs.sources), 0};
  if (kind == Kind::kScatter) return {ir::reduce(ScalarOp::kAdd, batch.at(x, 0), {0}), 0};
  const int axis = kind == Kind::kGather ? 0 : std::max(x.axis, 0);
  const Array all = batch.at(x, axis);
  const Lanes joined{kind == Kind::kGather ? all : ir::reduce(reduction_of(kind), all, {axis})};
  // If every lane is idle this may be infinite, and only a batched value is kept from gradients.
  return batch.masked() ? Lanes{batch.at(joined, 0), 0} : joined;
}

}  // namespace

Lanes batch_collective(const Batch& batch, const Primitive& p, const LanesList& in) {
  const auto& attrs = p.as<CollectiveAttrs>();
  const auto& [kind, axis, size, sources, ordered] = attrs;
  const bool own = axis == batch.name;
  if (own && size != batch.size) {
    fail("this was traced for an axis \"", axis.text, "\" of ", size, " lanes, but the batch has ",
         batch.size, ".\n  Trace it again inside this vmap.");
  }
  if (kind == Kind::kIndex) return own ? Lanes{ir::iota(i32, size), 0} : Lanes{bind_one(p, {})};
  const Lanes x = neutral_when_idle(batch, kind, in[0]);
  if (own) return join_lanes(batch, attrs, x);
  if (!x.batched()) return {bind_one(p, {x.array})};
  const int at = std::max(x.axis, attrs.takes_rows() ? 1 : 0);
  return {bind_one(p, {batch.at(x, at)}), at + (kind == Kind::kGather    ? 1
                                                : kind == Kind::kScatter ? -1
                                                                         : 0)};
}

}  // namespace weft::transforms
