#include "ir/src/core/origin.h"

#include <utility>

#include "ir/src/core/memo.h"

namespace weft::ir {
namespace {

std::shared_ptr<Origin> copy_of(const Origin* origin) {
  return origin != nullptr ? std::make_shared<Origin>(*origin) : std::make_shared<Origin>();
}

/// 1 for a body that is one example of a vmap, and otherwise 0.
int vmaps_awaited(const Primitive& p, int body) {
  const auto* custom = std::get_if<CustomAttrs>(&p.attrs);
  return custom != nullptr && custom->kind == CustomAttrs::Kind::kBatched && body == 1 ? 1 : 0;
}

/// `pass` must determine `change`, which is also told how many vmaps an equation awaits.
GraphPtr with_origins(const GraphPtr& graph, std::string_view pass,
                      absl::FunctionRef<void(Origin&, int)> change, int awaited = 0) {
  const auto compute = [&] {
    Graph changed = *graph;
    for (Equation& equation : changed.equations) {
      std::shared_ptr<Origin> origin = copy_of(equation.origin.get());
      change(*origin, awaited);
      equation.origin = std::move(origin);
      for (int i = 0; i < count(equation.bodies); ++i) {
        equation.bodies[i] =
            with_origins(equation.bodies[i], pass, change, awaited + vmaps_awaited(equation, i));
      }
    }
    return finish(std::move(changed), range(0, graph->num_params));
  };
  return memoize(pass, *graph, compute, awaited);
}

}  // namespace

std::vector<Lane> with_lane(std::vector<Lane> lanes, const Lane& added) {
  auto next = lanes.begin();
  for (; next != lanes.end() && next->awaited > added.awaited; ++next) --next->awaited;
  lanes.insert(next, added);
  return lanes;
}

void Origin::mix_into(Fingerprint& hash) const {
  hash.mix(static_cast<std::uint64_t>(role) * 2 + (backward ? 1 : 0));
  hash.mix(size);
  hash.mix(offset);
  hash.mix(shape);
  if (culprit != nullptr) hash.mix(std::string_view(culprit));
  for (const Lane& lane : lanes) {
    hash.mix(lane.axis);
    hash.mix(lane.offset);
    hash.mix(lane.awaited);
  }
}

const Origin& origin_of(const Equation& equation) {
  static const Origin& plain = *new Origin;  // never destroyed, for static objects' destructors
  return equation.origin != nullptr ? *equation.origin : plain;
}

CallSite site_of(const Equation& equation) {
  return {name(equation.op), equation.where, call_site().device, equation.origin.get()};
}

Var domain(const Equation& equation) {
  if (equation.op == Op::kGather) return equation.inputs[1];
  if (equation.op == Op::kScatter) return equation.inputs[2];
  if (equation.op == Op::kCond || equation.op == Op::kEffect) return equation.inputs[0];
  return equation.bodies.empty() && !equation.outputs.empty() ? equation.outputs[0] : -1;
}

std::vector<Lane> lanes_of(const Graph& graph, const Equation& equation) {
  const Origin& origin = origin_of(equation);
  const Var v = domain(equation);
  if (v >= 0 && graph.types[v].shape == origin.shape) return origin.lanes;
  return each(origin.lanes, [](const Lane& lane) { return Lane{.awaited = lane.awaited}; });
}

OriginScope::OriginScope()
    : origin_(copy_of(call_site().origin)),
      site_({call_site().op, call_site().where, call_site().device, origin_.get()}) {}

OriginScope::OriginScope(Role role, std::int64_t size, std::int64_t offset) : OriginScope() {
  origin_->role = role;
  origin_->size = size;
  origin_->offset = offset;
}

GraphPtr in_backward_pass(const GraphPtr& graph) {
  return with_origins(graph, "in_backward_pass",
                      [](Origin& origin, int /*awaited*/) { origin.backward = true; });
}

Primitive shared_by_lanes(Primitive p) {
  const auto add = [](Origin& origin, int awaited) {
    origin.lanes = with_lane(origin.lanes, {.awaited = awaited});
  };
  for (int i = 0; i < count(p.bodies); ++i) {
    p.bodies[i] = with_origins(p.bodies[i], "shared_by_lanes", add, vmaps_awaited(p, i));
  }
  return p;
}

}  // namespace weft::ir
