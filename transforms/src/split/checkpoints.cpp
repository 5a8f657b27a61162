// A scan with checkpoints is split as the plain scans and remats that it stands for: a scan over
// segments, whose step is the remat of a scan over smaller segments, and so on down to the steps.
// So it inherits all that remat does. A large carry of which a segment reads little is not copied,
// and derivatives of higher order keep the same checkpoints.
#include "ir/src/control/bind.h"
#include "ir/src/core/origin.h"
#include "ir/src/trace/chunks.h"
#include "transforms/src/split/budget.h"
#include "transforms/src/split/rules.h"
#include "transforms/src/split/schedule.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// Runs the steps of one scan by any schedule. Each method takes the carry and then the xs, and
/// returns the carry and then the ys.
class Nest {
 public:
  Nest(const Primitive& loop, const Arrays& in)
      : attrs_(loop.as<ScanAttrs>()),
        body_(*loop.bodies[0]),
        consts_(sublist(in, 0, attrs_.num_consts)),
        state_(sublist(in, attrs_.num_consts)) {}

  Arrays run(const Schedule& schedule) const {
    Arrays carry = carry_of(state_);
    std::vector<Arrays> parts(body_.results.size() - carry.size());
    std::int64_t done = 0;
    for (const Shape& tree : schedule) {
      const std::int64_t steps = steps_in(tree);
      const std::int64_t start = attrs_.reverse ? attrs_.length - done - steps : done;
      const Arrays xs =
          each(stacks_of(state_), [&](const Array& x) { return slice_axis(x, 0, start, steps); });
      const Arrays out = run_tree(tree, join(carry, xs), origin_.offset + origin_.size * start);
      carry = carry_of(out);
      for (int i = 0; i < count(parts); ++i) {
        parts[i].insert(attrs_.reverse ? parts[i].begin() : parts[i].end(), out[carry.size() + i]);
      }
      done += steps;
    }
    return join(carry, each(parts, [](const Arrays& ys) { return ir::concat(ys, 0); }));
  }

 private:
  static std::int64_t steps_in(const Shape& tree) { return Type{u8, tree}.size(); }
  Arrays carry_of(const Arrays& state) const { return sublist(state, 0, attrs_.num_carry); }
  Arrays stacks_of(const Arrays& state) const { return sublist(state, attrs_.num_carry); }

  /// `first` is what the loops around have yet to add to the steps' numbers; see Note [Origins].
  Arrays run_tree(const Shape& tree, const Arrays& state, std::int64_t first) const {
    const Shape lower = sublist(tree, 1);
    const std::int64_t steps = steps_in(lower);
    const auto step = [&](const Arrays& in) { return inline_graph(body_, join(consts_, in)); };
    if (steps == 1) {
      const OriginScope origin(origin_.role, origin_.size, first);
      return ir::scan(
          tree[0], carry_of(state), stacks_of(state),
          [&](const Arrays& in) { return lower.empty() ? step(in) : remat(in, step); },
          attrs_.reverse);
    }
    const auto segment = [&](const Arrays& in, std::int64_t offset) {
      return remat(in, [&](const Arrays& own) { return run_tree(lower, own, offset); });
    };
    if (tree[0] == 1) return segment(state, first);
    const OriginScope origin(Role::kPieces, origin_.size * steps, first);
    return Chunks{steps_in(tree), steps, attrs_.reverse}.scan(
        carry_of(state), stacks_of(state),
        [&](std::int64_t, const Arrays& in) { return segment(in, 0); });
  }

  static Arrays remat(const Arrays& in, ArrayFn f) {
    const Traced traced = ir::trace(types_of(in), f);
    return ir::bind({Op::kRemat, {}, {traced.graph}}, join(traced.captures, in));
  }

  const ScanAttrs& attrs_;
  const Graph& body_;
  Arrays consts_, state_;
  Origin origin_ = call_site().origin != nullptr ? *call_site().origin : Origin();  // the scan's
};

std::vector<Schedule> schedules_for(const Primitive& loop, const Staged& in) {
  const auto& attrs = loop.as<ScanAttrs>();
  const SplitBody step = split_scan_body(loop, in.stages);
  // A flat replay has checkpoints of its own.
  if (flat_replay(loop, in, step)) return {Schedule{Shape{attrs.length}}};
  if (attrs.checkpoint.steps > 0) return {every(attrs.length, attrs.checkpoint.steps)};
  const StepSize size = step.step_size(loop.bodies[0]->param_types());
  if (attrs.checkpoint.automatic) return {automatic(attrs.length, size)};
  return ever_leaner(attrs.length, size);
}

}  // namespace

Staged split_checkpointed_scan(const Primitive& loop, const Staged& in, Policy policy) {
  const auto& attrs = loop.as<ScanAttrs>();
  if (attrs.length == 0) return split_scan(loop, in);
  const std::vector<Schedule> schedules = schedules_for(loop, in);
  const GraphPtr plain = build_graph(types_of(in.values), [&](const Arrays& arguments) {
    const Nest nest(loop, arguments);
    if (attrs.checkpoint.bytes == 0) return nest.run(schedules[0]);
    auto branches = each(schedules, [&](const Schedule& schedule) {
      return ir::trace({}, [&](const Arrays& /*none*/) { return nest.run(schedule); });
    });
    // Simplify would drop the index of a lone branch, and the budget with it.
    if (count(branches) == 1) branches.push_back(branches[0]);
    return bind_cond(open_choice(attrs.checkpoint.bytes), branches, {});
  });
  return separate(*plain, in, policy);
}

}  // namespace weft::transforms
