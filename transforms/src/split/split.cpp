// The driver of splitting. It works in three steps:
//
//   1. Separate. Every loop, branch or call that mixes known and linear work becomes two, by
//      splitting its body. Each equation is then wholly on one side.
//   2. Choose the residuals: the known values at which the graph will be cut.
//   3. Cut. Known equations between the residuals and the linear ones are copied into the second
//      half, where transposition will place each just before its first use.
#include <optional>
#include <utility>

#include "ir/src/analysis/subgraph.h"
#include "ir/src/core/memo.h"
#include "transforms/src/carries/views.h"
#include "transforms/src/split/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

Stage stage_after(const Stages& inputs) {
  Stage latest = Stage::kInvariant;
  for (const Stage stage : inputs) latest = std::max(latest, stage);
  return latest == Stage::kHeld ? Stage::kKnown : latest;
}

Staged keep_whole(const Primitive& p, const Staged& in) {
  const Arrays out = ir::bind(p, in.values);
  return {out, Stages(out.size(), stage_after(in.stages))};
}

/// `op` is kCall or kRemat. Each half of a remat is one too, for derivatives of higher order, and
/// to keep its labels from a remat around it.
Staged split_call(Op op, const GraphPtr& body, const Staged& in, Policy outer) {
  const Split halves =
      split(body, in.stages, Mask(body->results.size()), op == Op::kRemat ? Policy::kRemat : outer);
  const Arrays first = ir::bind({op, {}, {halves.first}}, in.known());
  const Arrays arguments = join(filter(in.values, halves.passed), saved_of(halves, first));
  return merge(halves.linear, first, ir::bind({op, {}, {halves.second}}, arguments));
}

bool has_own_transpose(const Primitive& custom) {
  const CustomAttrs::Kind kind = custom.as<CustomAttrs>().kind;
  return kind == CustomAttrs::Kind::kTranspose || kind == CustomAttrs::Kind::kLinear;
}

Staged apply_rule(const Primitive& p, const Staged& in, Policy policy) {
  const bool is_whole = p.op == Op::kComposite && p.as<CompositeAttrs>().recomputes;
  if (p.is_call() && policy != Policy::kSave && !is_whole)
    return separate(*p.bodies[0], in, policy);
  if (!contains(in.stages, Stage::kLinear)) return keep_whole(p, in);
  switch (p.op) {
    case Op::kConstant:
    case Op::kIota:
    case Op::kMap:
    case Op::kBroadcast:
    case Op::kReshape:
    case Op::kTranspose:
    case Op::kSlice:
    case Op::kConcat:
    case Op::kReduce:
    case Op::kDot:
    case Op::kArgsort:
    case Op::kGather:
    case Op::kScatter:
    case Op::kCollective:
    case Op::kSelf:
    case Op::kExtension: return keep_whole(p, in);
    case Op::kEffect:
      fail(
          "this effect looks at a tangent, which reverse mode and linearize do not compute here.\n",
          "  To see a cotangent, put the effect in the backward rule of a custom_vjp.");
    case Op::kScan:
      return p.as<ScanAttrs>().checkpoint.is_on() ? split_checkpointed_scan(p, in, policy)
                                                  : split_scan(p, in);
    case Op::kWhile: return split_while(p, in);
    case Op::kCond: return split_cond(p, in, policy);
    case Op::kAssociativeScan: return split_associative_scan(p, in);
    case Op::kComposite: return separate(*p.bodies[0], in, policy);
    case Op::kCall:
    case Op::kRemat: return split_call(p.op, p.bodies[0], in, policy);
    case Op::kCustom:
      // A rule that applies any other custom function to tangents relies on its being linear.
      return has_own_transpose(p) ? keep_whole(p, in) : separate(*p.bodies[0], in, policy);
  }
  unreachable("op");
}

/// A separated graph, and the Vars that its second half takes and returns.
struct Cut {
  const Graph* graph;
  Stages stages;  // of every Var
  Vars inputs, results;
};

/// The known Vars that the linear equations behind `results` read.
Vars known_operands(const Graph& graph, const Stages& stages, const Vars& results) {
  const Mask known = each(stages, [](Stage stage) { return stage != Stage::kLinear; });
  const Vars needed = filter(range(0, count(stages)), needed_given(graph, results, known));
  return filter(needed, pick(known, needed));
}

/// A second half whose recomputation starts from kOpaque copies of its inputs. Otherwise it would
/// be merged with the first half, whose values would then live on after all. Invariants go as they
/// are, so that work on them can still leave the loop.
GraphPtr shielded_second_half(const Cut& cut) {
  Mask is_input(cut.stages.size());
  for (const Var v : cut.inputs) is_input[v] = true;
  const Vars operands = known_operands(*cut.graph, cut.stages, cut.results);
  const Vars recomputed = filter(operands, pick(is_input, operands), false);
  const GraphPtr recompute = subgraph(*cut.graph, cut.inputs, recomputed);
  const GraphPtr linear = subgraph(*cut.graph, join(cut.inputs, recomputed), cut.results);
  return build_graph(recompute->param_types(), [&](const Arrays& in) {
    const Arrays shielded = each(range(0, count(in)), [&](int i) {
      const bool invariant = cut.stages[cut.inputs[i]] == Stage::kInvariant;
      return invariant ? in[i] : ir::map(ScalarOp::kOpaque, {in[i]});
    });
    return inline_graph(*linear, join(in, inline_graph(*recompute, shielded)));
  });
}

Split split_separated(const Graph& separated, const Stages& params, const Mask& forced,
                      Policy policy) {
  Stages stages = stages_of_vars(separated, params);
  std::optional<Replayable> labelled;
  if (policy == Policy::kRemat) labelled = replayable(separated, stages);
  const Graph& graph = labelled ? labelled->replaying : separated;
  stages.resize(graph.types.size(), Stage::kKnown);

  Split halves;
  Cut cut{&graph, std::move(stages)};
  halves.linear = linear_flags(pick(cut.stages, graph.results));
  for (int i = 0; i < count(forced); ++i) halves.linear[i] = halves.linear[i] || forced[i];
  cut.results = filter(graph.results, halves.linear);

  const Vars wanted = known_operands(graph, cut.stages, cut.results);
  Mask given = choose_residuals(graph, cut.stages, wanted, policy);
  if (labelled) {
    for (const Var v : labelled->saved) given[v] = true;
  }
  const Mask needed = needed_given(graph, cut.results, given);
  Vars saved;
  for (Var v = graph.num_params; v < count(given); ++v) {
    if (given[v] && needed[v]) saved.push_back(v);
  }
  const Vars all_params = range(0, graph.num_params);
  halves.passed = each(all_params, [&](Var v) { return needed[v] || params[v] == Stage::kLinear; });
  cut.inputs = join(filter(all_params, halves.passed), saved);

  halves.first = subgraph_with_effects(labelled ? labelled->recording : graph,
                                       filter(all_params, linear_flags(params), false),
                                       join(filter(graph.results, halves.linear, false), saved));
  halves.second = policy == Policy::kRemat ? shielded_second_half(cut)
                                           : subgraph(graph, cut.inputs, cut.results);
  return halves;
}

}  // namespace

Mask linear_flags(const Stages& stages) {
  return each(stages, [](Stage stage) { return stage == Stage::kLinear; });
}

Stages stages_of_vars(const Graph& graph, Stages params) {
  Stages stages = std::move(params);
  stages.resize(graph.types.size());
  for (const Equation& equation : graph.equations) {
    const Stage stage = stage_after(pick(stages, equation.inputs));
    for (const Var v : equation.outputs) stages[v] = stage;
  }
  return stages;
}

void fail_nonlinear(std::string_view what) {
  fail(what, " depends on a tangent, and is not linear in it.\n",
       "  A jvp rule may only add tangents, move them, and multiply them by primal values.");
}

Staged merge(const Mask& linear, const Arrays& first, const Arrays& second) {
  auto next_known = first.begin();
  auto next_linear = second.begin();
  return {each(linear, [&](bool flag) { return flag ? *next_linear++ : *next_known++; }),
          each(linear, [](bool flag) { return flag ? Stage::kLinear : Stage::kKnown; })};
}

Staged separate(const Graph& graph, const Staged& arguments, Policy policy) {
  Stages stages = arguments.stages;
  stages.resize(graph.types.size());
  const auto rule = [&](const Equation& equation, const Arrays& in) {
    const Staged out = apply_rule(equation, {in, pick(stages, equation.inputs)}, policy);
    for (int i = 0; i < count(out.stages); ++i) stages[equation.outputs[i]] = out.stages[i];
    return out.values;
  };
  const Arrays results = rewrite(graph, arguments.values, rule);
  return {results, pick(stages, graph.results)};
}

Split split(const GraphPtr& graph, const Stages& params, const Mask& forced, Policy policy) {
  const auto compute = [&] {
    const GraphPtr separated = build_graph(graph->param_types(), [&](const Arrays& in) {
      return separate(*sink_views(graph), {in, params}, policy).values;
    });
    return split_separated(*separated, params, forced, policy);
  };
  const auto codes = each(params, [](Stage stage) { return static_cast<int>(stage); });
  return memoize("split", *graph, compute, codes, forced, static_cast<int>(policy));
}

}  // namespace weft::transforms
