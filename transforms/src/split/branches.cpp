// The splitting rule for cond: one cond for each half, on the same index. Only one branch runs, so
// the branches share the outputs that hold their residuals.
#include <map>

#include "ir/src/control/bind.h"
#include "transforms/src/jvp/zeros.h"
#include "transforms/src/split/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// Finds a slot of the right type for each of one branch's residuals, adding slots as needed.
std::vector<int> assign_slots(const Types& residuals, Types& slots) {
  const auto key_of = [](const Type& type) { return std::pair{type.dtype, type.shape}; };
  std::multimap<std::pair<DType, Shape>, int> vacant;
  for (int slot = 0; slot < count(slots); ++slot) vacant.emplace(key_of(slots[slot]), slot);
  return each(residuals, [&](const Type& type) {
    if (const auto slot = vacant.extract(key_of(type))) return slot.mapped();
    slots.push_back(type);
    return count(slots) - 1;
  });
}

}  // namespace

Staged split_cond(const Primitive& cond, const Staged& in, Policy policy) {
  const Staged operands{sublist(in.values, 1), sublist(in.stages, 1)};
  if (in.stages[0] == Stage::kLinear) fail_nonlinear("the choice of a branch");
  if (policy == Policy::kRemat) policy = Policy::kSaveInlined;

  const Mask none(cond.bodies[0]->results.size());
  Mask linear = none;
  for (const GraphPtr& branch : cond.bodies) {
    linear = either(linear, split(branch, operands.stages, none, policy).linear);
  }
  const auto halves = each(cond.bodies, [&](const GraphPtr& branch) {
    return split(branch, operands.stages, linear, policy);
  });
  Types slots;
  const auto slots_of = each(halves, [&](const Split& branch) {
    return assign_slots(saved_of(branch, branch.first->result_types()), slots);
  });
  const auto branch_on = [&](absl::FunctionRef<Arrays(int)> run) {
    const auto traced = each(range(0, count(halves)), [&](int b) {
      return ir::trace({}, [&](const Arrays& /*none*/) { return run(b); });
    });
    return bind_cond(in.values[0], traced, {});
  };

  const Arrays first = branch_on([&](int b) {
    const Arrays out = inline_graph(*halves[b].first, operands.known());
    const Arrays saved = saved_of(halves[b], out);
    Arrays in_slots(slots.size());
    for (int i = 0; i < count(saved); ++i) in_slots[slots_of[b][i]] = saved[i];
    return join(sublist(out, 0, out.size() - saved.size()), materialize(in_slots, slots));
  });
  const Arrays second = branch_on([&](int b) {
    const Arrays saved = pick(saved_of(halves[b], first), slots_of[b]);
    return inline_graph(*halves[b].second, join(filter(operands.values, halves[b].passed), saved));
  });
  return merge(linear, first, second);
}

}  // namespace weft::transforms
