// The splitting rule for while. There is no telling how much room its residuals would need, so it
// saves none: the second loop starts from the first one's inputs, and repeats the known work beside
// the linear, in silence. transpose/while_loop.cpp runs that backwards.
#include <algorithm>

#include "ir/src/analysis/silence.h"
#include "ir/src/analysis/sources.h"
#include "ir/src/control/bind.h"
#include "ir/src/core/origin.h"
#include "ir/src/core/thresholds.h"
#include "ir/src/trace/named_axes.h"
#include "transforms/src/batch/lanes.h"
#include "transforms/src/split/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// The bodies that an idle trip may have to run. Even under vmap it skips a branch that replaces an
/// array which the others update, unless that is small; see Note [Idle lanes].
std::vector<GraphPtr> usual_bodies(const Equation& equation) {
  if (equation.op != Op::kCond) return equation.bodies;
  const Sources common = common_sources(equation.bodies);
  std::vector<GraphPtr> branches = equation.bodies;
  std::erase_if(branches, [&](const GraphPtr& branch) {
    const Sources own = sources(*branch);
    return std::ranges::any_of(range(0, count(own)), [&](int i) {
      return own[i].param != common[i].param &&
             keeps_idle_lanes(common[i], branch->types[branch->results[i]]);
    });
  });
  return branches;
}

/// The most bytes that one op in these bodies goes through. A gather or a scatter touches only its
/// windows, and a view nothing.
std::int64_t widest_op(const std::vector<GraphPtr>& bodies) {
  std::int64_t widest = 1;
  for (const GraphPtr& body : bodies) {
    for (const Equation& equation : body->equations) {
      widest = std::max(widest, widest_op(usual_bodies(equation)));
      if (!equation.bodies.empty() || is_free(equation)) continue;
      const Vars touched = equation.op == Op::kGather    ? equation.outputs
                           : equation.op == Op::kScatter ? Vars{equation.inputs[1]}
                                                         : join(equation.inputs, equation.outputs);
      for (const Var v : touched) widest = std::max(widest, body->types[v].bytes());
    }
  }
  return widest;
}

/// How many trips' residuals take as much room as the known carry. A block's idle trips still run
/// the test, and under vmap the step, so all of them together must not touch more than that either.
std::int64_t trips_per_carry(const Primitive& loop, const SplitBody& step, const Types& params) {
  const auto [carry, residuals] = step.step_size(params);
  return carry / std::max(residuals, widest_op(loop.bodies));
}

/// A step that takes up to `trips` steps of the loop. Going back to a checkpoint copies the whole
/// carry, so a loop that touches little of a large one does that once a block, not once a trip.
GraphPtr block_of(const Primitive& loop, std::int64_t trips) {
  const int num_consts = loop.as<WhileAttrs>().num_consts;
  const OriginScope origin(Role::kPlain);
  return build_graph(loop.bodies[1]->param_types(), [&](const Arrays& params) {
    return ir::scan(trips, sublist(params, num_consts), {}, [&](const Arrays& carry) {
      const Arrays in = join(sublist(params, 0, num_consts), carry);
      const Array go_on = convert(inline_graph(*loop.bodies[0], in)[0], i32);
      const Traced rest = ir::trace({}, [&](const Arrays& /*none*/) { return carry; });
      return bind_cond(go_on, {rest, Traced{loop.bodies[1], in}}, {});
    });
  });
}

/// The linear outputs, from a loop that takes the known steps again beside the linear ones.
Arrays replay(const Primitive& loop, const Staged& in, const SplitBody& step, const Split& test) {
  if (const GraphPtr flat = flat_replay(loop, in, step)) {
    return separate(*flat, in, Policy::kSaveInlined).values;
  }
  const int num_consts = loop.as<WhileAttrs>().num_consts;
  const Arrays consts = sublist(in.values, 0, num_consts);
  const std::int64_t trips = trips_per_carry(loop, step, types_of(in.values));
  const SplitBody block =
      trips < kClearGain ? step : split_while_body(loop, block_of(loop, trips), in.stages);
  const auto second_test = [&](const Arrays& carry) {
    return inline_graph(*without_effects(test.first),
                        Staged{join(consts, carry), step.params}.known());
  };
  const auto second_step = [&](const Arrays& carry) {
    const Staged arguments{join(consts, carry), block.params};
    const Arrays first = inline_graph(*without_effects(block.first), arguments.known());
    const Arrays passed = join(filter(arguments.values, block.passed), saved_of(block, first));
    return merge(block.linear, first, inline_graph(*block.second, passed)).values;
  };
  const OriginScope origin;
  if (origin->role == Role::kSteps) origin->role = Role::kReplay;
  return filter(bind_while(second_test, second_step, sublist(in.values, num_consts)), step.linear);
}

Staged split_trips(const Primitive& loop, const Staged& in) {
  const SplitBody step = split_while_body(loop, loop.bodies[1], in.stages);
  const Split test = split(loop.bodies[0], step.params, {false}, Policy::kSaveInlined);
  if (test.linear[0]) fail_nonlinear("a loop's test");

  const Arrays known = Staged{in.values, step.params}.known();
  const Arrays consts = sublist(known, 0, step.count_of(Stage::kInvariant));
  const auto first_test = [&](const Arrays& carry) {
    return inline_graph(*test.first, join(consts, carry));
  };
  const auto first_step = [&](const Arrays& carry) {
    return sublist(inline_graph(*step.first, join(consts, carry)), 0, carry.size());
  };
  const Arrays first = bind_while(first_test, first_step, sublist(known, consts.size()));
  return merge(step.linear, first, replay(loop, in, step, test));
}

}  // namespace

Staged split_while(const Primitive& loop, const Staged& in) {
  if (local_axes(loop).empty()) return split_trips(loop, in);
  const Staged go_on = separate(*loop.bodies[0], in, Policy::kSaveInlined);
  Staged out = split_trips(in_lockstep(loop),
                           {join(in.values, go_on.values), join(in.stages, go_on.stages)});
  out.values.pop_back();
  out.stages.pop_back();
  return out;
}

}  // namespace weft::transforms
