// Splitting rules for loops.
#include <absl/container/flat_hash_map.h>

#include "ir/src/control/bind.h"
#include "transforms/src/feedback.h"
#include "transforms/src/split/rules.h"
#include "transforms/src/subgraph.h"
#include "transforms/src/zeros.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// A loop's body, split so that each carry is linear in all steps or in none.
struct SplitBody : Split {
  Stages params;
};

/// `otherwise` has the stage that each parameter has unless it is linear.
SplitBody split_body(const Feedback& loop, const Mask& linear, const Stages& otherwise) {
  const auto split_with = [&](const Mask& flags) {
    Stages params = otherwise;
    for (int i = 0; i < count(flags); ++i) params[i] = flags[i] ? Stage::kLinear : params[i];
    Mask forced = sublist(flags, loop.firsts[0], loop.firsts[0] + loop.num_carry);
    forced.resize(loop.body->results.size());
    return SplitBody{split(loop.body, params, forced, Policy::kSaveInlined), params};
  };
  return split_with(settle(
      loop, linear, [](const Equation& equation) { return equation.bodies.empty(); },
      [&](const Mask& flags) { return split_with(flags).linear; }));
}

int count_of(const Stages& stages, Stage stage) {
  return static_cast<int>(std::count(stages.begin(), stages.end(), stage));
}

/// Scans `body` for its results and also its `extra` Vars, stacking no value twice.
Arrays scan_for(const Graph& body, const ScanAttrs& attrs, const Arrays& in, const Vars& extra) {
  Vars results = sublist(body.results, 0, attrs.num_carry);
  std::vector<int> outputs = range(0, attrs.num_carry);
  absl::flat_hash_map<Var, int> stacked_at;
  for (const Var v : join(sublist(body.results, attrs.num_carry), extra)) {
    const auto [entry, is_new] = stacked_at.emplace(v, count(results));
    if (is_new) results.push_back(v);
    outputs.push_back(entry->second);
  }
  const GraphPtr step = subgraph(body, range(0, body.num_params), results);
  return pick(ir::bind({Op::kScan, attrs, {step}}, in), outputs);
}

/// Whether a linear combining function just adds its operands, leaf by leaf.
bool is_sum(const Graph& combine) {
  const int n = count(combine.results);
  const auto defined_by = definitions(combine);
  for (int i = 0; i < n; ++i) {
    const Equation* equation = defined_by[combine.results[i]];
    if (equation == nullptr || !equation->is(ScalarOp::kAdd) ||
        (equation->inputs != Vars{i, n + i} && equation->inputs != Vars{n + i, i})) {
      return false;
    }
  }
  return combine.num_params == 2 * n;
}

/// Given the known results `ys` of an associative scan, its linear ones follow a recurrence:
/// dy[t] = combine(y[t - 1], dy[t - 1], x[t], dx[t]). This runs it as an ordinary scan, whose known
/// operands are views of `ys` and of the inputs.
Arrays run_recurrence(const Primitive& loop, const Staged& in, const Mask& linear,
                      const Arrays& ys) {
  const auto [num_consts, reverse] = loop.as<AssociativeScanAttrs>();
  const Arrays xs = sublist(in.values, num_consts);
  const std::int64_t steps = xs[0].shape()[0] - 1;
  const auto earlier = [&, first = reverse ? 1 : 0](const Array& x) {
    return slice_axis(x, 0, first, steps);
  };
  const auto later = [&, first = reverse ? 0 : 1](const Array& x) {
    return slice_axis(x, 0, first, steps);
  };
  const Arrays ends = each(filter(xs, linear), [&, at = reverse ? steps : 0](const Array& x) {
    return slice_axis(x, 0, at, 1);
  });
  const Arrays init =
      each(ends, [](const Array& x) { return ir::reshape(x, erased(x.shape(), 0)); });
  const Arrays inputs =
      join(sublist(in.values, 0, num_consts), init, each(ys, earlier), each(xs, later));

  const Graph& combine = *loop.bodies[0];
  const Vars so_far = range(num_consts, count(in.values));
  const Vars params =
      join(range(0, num_consts), filter(so_far, linear), filter(so_far, linear, false),
           range(count(in.values), combine.num_params));
  const Vars results = filter(combine.results, linear);
  const Primitive scan{Op::kScan,
                       ScanAttrs{steps, num_consts, count(init), reverse},
                       {subgraph(combine, params, join(results, results))}};
  const Stages stages = join(sublist(in.stages, 0, num_consts), Stages(init.size(), Stage::kLinear),
                             Stages(ys.size(), Stage::kKnown), sublist(in.stages, num_consts));
  const Arrays rest = sublist(split_scan(scan, {inputs, stages}).values, init.size());
  return each(range(0, count(rest)), [&, backwards = reverse](int i) {
    return ir::concat(backwards ? Arrays{rest[i], ends[i]} : Arrays{ends[i], rest[i]}, 0);
  });
}

}  // namespace

// The first scan stacks what the body saves. The second takes that as xs, beside whichever of the
// original consts and xs it reads.
Staged split_scan(const Primitive& loop, const Staged& in) {
  const auto& attrs = loop.as<ScanAttrs>();
  const int first_x = attrs.num_consts + attrs.num_carry;
  const SplitBody body = split_body(
      {loop.bodies[0], attrs.num_carry, {attrs.num_consts}}, linear_flags(in.stages),
      join(Stages(attrs.num_consts, Stage::kInvariant), Stages(attrs.num_carry, Stage::kKnown),
           Stages(in.values.size() - first_x, Stage::kHeld)));

  // Sort the second half's parameters by the role that each has in the second scan.
  Vars consts, carry, old_carry, xs, to_stack;
  for (int i = 0, first_param = 0, second_param = 0; i < count(body.params); ++i) {
    const bool linear = body.params[i] == Stage::kLinear;
    if (body.passed[i]) {
      Vars& role = i < attrs.num_consts ? consts : i >= first_x ? xs : linear ? carry : old_carry;
      role.push_back(second_param++);
      if (&role == &old_carry) to_stack.push_back(first_param);
    }
    if (!linear) ++first_param;
  }

  const ScanAttrs first_attrs{attrs.length, count_of(body.params, Stage::kInvariant),
                              count_of(body.params, Stage::kKnown), attrs.reverse};
  const Arrays first = scan_for(*body.first, first_attrs,
                                filter(in.values, linear_flags(body.params), false), to_stack);

  const Arrays passed = filter(in.values, body.passed);
  const Vars params =
      join(consts, carry, xs, range(count(passed), body.second->num_params), old_carry);
  const ScanAttrs second_attrs{attrs.length, count(consts), count(carry), attrs.reverse};
  const Arrays second =
      ir::bind({Op::kScan, second_attrs, {subgraph(*body.second, params, body.second->results)}},
               join(pick(passed, join(consts, carry, xs)), saved_of(body, first)));
  return merge(body.linear, first, second);
}

// There is no telling how much room a while loop's residuals need, so it saves none: the second
// loop starts from the first one's inputs, and repeats the known work beside the linear.
Staged split_while(const Primitive& loop, const Staged& in) {
  const int num_consts = loop.as<WhileAttrs>().num_consts;
  const Arrays consts = sublist(in.values, 0, num_consts);
  const Arrays init = sublist(in.values, num_consts);
  const SplitBody step =
      split_body({loop.bodies[1], count(init), {num_consts}}, linear_flags(in.stages),
                 join(Stages(num_consts, Stage::kInvariant), Stages(init.size(), Stage::kKnown)));
  const Split test = split(loop.bodies[0], step.params, {false}, Policy::kSaveInlined);
  if (test.linear[0]) fail_nonlinear("a loop's test");

  const Arrays known_consts = filter(consts, linear_flags(step.params), false);
  const auto first_test = [&](const Arrays& known) {
    return inline_graph(*test.first, join(known_consts, known));
  };
  const auto first_step = [&](const Arrays& known) {
    return sublist(inline_graph(*step.first, join(known_consts, known)), 0, known.size());
  };
  const auto second_test = [&](const Arrays& carry) {
    return first_test(filter(carry, step.linear, false));
  };
  const auto second_step = [&](const Arrays& carry) {
    const Staged arguments{join(consts, carry), step.params};
    const Arrays first = inline_graph(*step.first, arguments.known());
    const Arrays passed = join(filter(arguments.values, step.passed), saved_of(step, first));
    return merge(step.linear, first, inline_graph(*step.second, passed)).values;
  };
  const Arrays first = bind_while(first_test, first_step, filter(init, step.linear, false));
  return merge(step.linear, first, filter(bind_while(second_test, second_step, init), step.linear));
}

Staged split_associative_scan(const Primitive& loop, const Staged& in) {
  const auto [num_consts, reverse] = loop.as<AssociativeScanAttrs>();
  const Arrays xs = sublist(in.values, num_consts);
  if (xs[0].shape()[0] <= 1) return {xs, sublist(in.stages, num_consts)};
  const Mask given = linear_flags(in.stages);
  const SplitBody combine =
      split_body({loop.bodies[0], count(xs), {num_consts, count(given)}},
                 join(given, sublist(given, num_consts)),
                 join(Stages(num_consts, Stage::kInvariant), Stages(2 * xs.size(), Stage::kHeld)));

  Arrays ys;
  if (const int num_known = count(filter(xs, combine.linear, false)); num_known > 0) {
    const Graph& first = *combine.first;
    const AssociativeScanAttrs attrs{count_of(combine.params, Stage::kInvariant), reverse};
    const GraphPtr body =
        subgraph(first, range(0, first.num_params), sublist(first.results, 0, num_known));
    ys = ir::bind({Op::kAssociativeScan, attrs, {body}},
                  filter(in.values, linear_flags(combine.params), false));
  }
  if (!contains(combine.linear, true)) return merge(combine.linear, ys, {});
  if (!is_sum(*combine.second)) {
    return merge(combine.linear, ys, run_recurrence(loop, in, combine.linear, ys));
  }
  const Primitive sums{Op::kAssociativeScan, AssociativeScanAttrs{0, reverse}, {combine.second}};
  return merge(combine.linear, ys, ir::bind(sums, filter(xs, combine.linear)));
}

}  // namespace weft::transforms
