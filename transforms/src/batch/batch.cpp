// The driver of batching: applies the rule of each equation that sees a batched value.
#include "ir/src/analysis/holds.h"
#include "ir/src/core/memo.h"
#include "ir/src/core/origin.h"
#include "ir/src/trace/build.h"
#include "ir/src/trace/named_axes.h"
#include "transforms/src/batch/rules.h"
#include "transforms/src/carries/views.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// See Note [Composites].
LanesList batch_composite(const Batch& batch, const Primitive& p, const LanesList& in) {
  const auto& attrs = p.as<CompositeAttrs>();
  const bool shares = contains(axes_of(in), kShared) && !attrs.is_pullback();
  if ((batch.masked() && holds(p, Op::kWhile)) || (shares && !attrs.recomputes) ||
      !free_axes(p).empty()) {
    return inline_batched(batch, p.bodies[0], in);
  }
  const auto is_shared = [&](int i) { return shares && !in[i].batched(); };
  const Arrays operands = each(range(0, count(in)), [&](int i) {
    return is_shared(i) ? broadcast_axis(in[i].array, 0, 1) : batch.at(in[i], 0);
  });
  const Arrays out = composite(attrs, operands, [&](const Arrays& xs) {
    const LanesList lanes = each(range(0, count(xs)), [&](int i) {
      return is_shared(i) ? Lanes{ir::reshape(xs[i], in[i].example_shape())} : Lanes{xs[i], 0};
    });
    return batch.at(inline_batched({batch.size}, p.bodies[0], lanes), 0);
  });
  return with_axes(out, BatchAxes(out.size(), 0));
}

LanesList apply_rule(const Batch& batch, const Primitive& p, const LanesList& in) {
  switch (p.op) {
    case Op::kConstant:
    case Op::kIota: unreachable("an op without inputs is never batched");
    case Op::kMap: return {batch_map(batch, p, in)};
    case Op::kBroadcast: return {batch_broadcast(batch, p.as<BroadcastAttrs>(), in[0])};
    case Op::kReshape: return {batch_reshape(batch, p.as<ReshapeAttrs>(), in[0])};
    case Op::kTranspose: return {batch_transpose(p.as<TransposeAttrs>(), in[0])};
    case Op::kSlice: return {batch_slice(batch, p.as<SliceAttrs>(), in[0])};
    case Op::kConcat: return {batch_concat(batch, p.as<AxisAttrs>(), in)};
    case Op::kReduce: return {batch_reduce(p.as<ReduceAttrs>(), in[0])};
    case Op::kDot: return {batch_dot(p.as<DotAttrs>(), in[0], in[1])};
    case Op::kArgsort: return {batch_argsort(p.as<AxisAttrs>(), in[0])};
    case Op::kGather: return {batch_gather(batch, p.as<IndexAttrs>(), in)};
    case Op::kScatter: return {batch_scatter(batch, p.as<IndexAttrs>(), in)};
    case Op::kCollective: return {batch_collective(batch, p, in)};
    case Op::kScan: return batch_scan(batch, p, in);
    case Op::kWhile: return batch_while(batch, p, in);
    case Op::kCond: return batch_cond(batch, p, in);
    case Op::kAssociativeScan: return batch_associative_scan(batch, p, in);
    case Op::kComposite: return batch_composite(batch, p, in);
    case Op::kCall:
    case Op::kRemat: return batch_call(batch, p, in);
    case Op::kCustom:
    case Op::kSelf: return batch_custom(batch, p, in);
    case Op::kEffect: batch_effect(batch, p, in); return {};
    case Op::kExtension: return batch_extension(batch, p, in);
  }
  unreachable("op");
}

/// Whether the equation holds a collective that this batch must bind, or keep its idle lanes from.
bool joins_lanes(const Batch& batch, const Equation& equation) {
  if (batch.name.text.empty() && !batch.masked()) return false;
  return std::ranges::any_of(free_axes(equation), [&](const CollectiveAttrs& use) {
    return batch.masked() || use.axis == batch.name;
  });
}

LanesList batch_equation(const Batch& batch, const Equation& equation, const LanesList& in) {
  // Even a loop that the examples share must not run if all of them are idle; and a pullback, which
  // may make something of a zero, must count only for those that are not.
  const bool heeds_mask =
      batch.masked() && (holds(equation, Op::kWhile) || holds_pullback(equation));
  if (leading_axis(in) != kShared || heeds_mask || joins_lanes(batch, equation) ||
      holds_effects(equation)) {
    return apply_rule(batch, equation, in);
  }
  return each(ir::bind(shared_by_lanes(equation), arrays_of(in)),
              [](const Array& x) { return Lanes{x}; });
}

/// Where the batch is in the domain of what an equation has become; see Note [Origins].
int domain_axis(const Equation& equation, const LanesList& in, const LanesList& out) {
  if (equation.op == Op::kGather) return leading_axis(sublist(in, 1));
  if (equation.op == Op::kScatter) return leading_axis(sublist(in, 2));
  if (equation.op == Op::kCond) return in[0].axis;
  return equation.op == Op::kEffect ? 0 : out[0].axis;
}

/// As `batch_equation`, and tells the new equations which of their axes are lanes.
LanesList batch_with_origin(const Batch& batch, const Graph& graph, const Equation& equation,
                            const LanesList& in) {
  const OriginScope origin;
  for (Lane& lane : origin->lanes) lane = {.awaited = lane.awaited};
  origin->lanes = with_lane(origin->lanes, {});
  if (equation.op == Op::kScatter && batch.masked() && origin->role != Role::kOwnIndex) {
    origin->role = Role::kIdleWrite;
  }
  LanesList out = batch_equation(batch, equation, in);
  if (const Var v = domain(equation); v >= 0) {
    const Lanes placed{{}, domain_axis(equation, in, out)};
    origin->shape = graph.types[v].shape;
    if (placed.batched()) origin->shape = inserted(origin->shape, placed.axis, batch.size);
    std::vector<Lane> others = lanes_of(graph, equation);
    for (Lane& lane : others) lane.axis = placed.lift(lane.axis);
    origin->lanes = with_lane(std::move(others), {placed.axis});
  }
  return out;
}

LanesList batch_equations(const Batch& batch, const Graph& graph, const LanesList& arguments) {
  BatchAxes axes = axes_of(arguments);
  axes.resize(graph.types.size());
  const auto rule = [&](const Equation& equation, const Arrays& in) {
    const LanesList out =
        batch_with_origin(batch, graph, equation, with_axes(in, pick(axes, equation.inputs)));
    for (int i = 0; i < count(out); ++i) axes[equation.outputs[i]] = out[i].axis;
    return arrays_of(out);
  };
  const Arrays results = rewrite(graph, arrays_of(arguments), rule);
  return with_axes(results, pick(axes, graph.results));
}

Batched batch_graph(const Batch& outer, const Graph& graph, const BatchAxes& in_axes) {
  const std::int64_t size = outer.size;
  const bool masked = outer.masked();
  WEFT_CHECK(count(in_axes) == graph.num_params);
  Types params = graph.param_types();
  for (int i = 0; i < count(params); ++i) {
    if (in_axes[i] != kShared) params[i].shape = inserted(params[i].shape, in_axes[i], size);
  }
  if (masked) params = inserted(params, 0, {boolean, {size}});
  Batched result;
  result.graph = build_graph(params, [&](const Arrays& in) {
    const Batch batch = outer.with_mask(masked ? in[0] : Array());
    const LanesList out =
        batch_equations(batch, graph, with_axes(sublist(in, masked ? 1 : 0), in_axes));
    result.out_axes = axes_of(out);
    return arrays_of(out);
  });
  return result;
}

Arrays body_arguments(const Batch& batch, const LanesList& in) {
  return batch.masked() ? inserted(arrays_of(in), 0, batch.active) : arrays_of(in);
}

}  // namespace

Batched batch(const GraphPtr& graph, std::int64_t size, const BatchAxes& in_axes,
              const AxisName& name) {
  return batch_body({.size = size, .name = name}, sink_views(graph), in_axes);
}

Batched batch_body(const Batch& batch, const GraphPtr& body, const BatchAxes& in_axes) {
  const auto compute = [&] { return batch_graph(batch, *body, in_axes); };
  return memoize("batch", *body, compute, batch.size, batch.masked(), in_axes, batch.name.text,
                 batch.name.hides);
}

LanesList inline_batched(const Batch& batch, const GraphPtr& body, const LanesList& in) {
  const auto [graph, out_axes] = batch_body(batch, body, axes_of(in));
  return with_axes(inline_graph(*graph, body_arguments(batch, in)), out_axes);
}

LanesList batch_call(const Batch& batch, const Primitive& call, const LanesList& in) {
  const auto [graph, out_axes] = batch_body(batch, call.bodies[0], axes_of(in));
  return with_axes(ir::bind(call.around(graph), body_arguments(batch, in)), out_axes);
}

}  // namespace weft::transforms
