// Liveness is found first and the graphs are cut afterwards, so a loop's fixed point costs a walk
// of its body and not a copy of it for each round.
#include "transforms/src/simplify/prune.h"

#include <set>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/memo.h"
#include "transforms/src/jvp/zeros.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// In a loop's step, parameter `first + i` is result i of the step before, for i below `count`.
struct Carries {
  int first = 0;
  int count = 0;
};

/// The inputs and outputs that an equation must keep.
struct Demand {
  Mask inputs, outputs;
};

Demand demand(const Equation& equation, const Mask& wanted);

/// Which Vars the wanted results and the effects depend on, over any number of steps.
Mask live_vars(const Graph& graph, const Mask& wanted, Carries carries) {
  const std::vector<const Equation*> defined_by = definitions(graph);
  Mask live(graph.types.size());
  Vars found = filter(graph.results, wanted);
  std::set<const Equation*> pending;  // visited latest first, when most of their users are known
  for (const Equation& equation : graph.equations) {
    if (has_effects(equation)) pending.insert(&equation);
  }
  while (!found.empty() || !pending.empty()) {
    if (found.empty()) {
      const Equation& equation = *pending.extract(std::prev(pending.end())).value();
      found = filter(equation.inputs, demand(equation, pick(live, equation.outputs)).inputs);
      continue;
    }
    const Var v = found.back();
    found.pop_back();
    if (live[v]) continue;
    live[v] = true;
    if (defined_by[v] != nullptr) {
      pending.insert(defined_by[v]);
    } else if (v >= carries.first && v < carries.first + carries.count) {
      found.push_back(graph.results[v - carries.first]);
    }
  }
  return live;
}

Mask live_params(const Graph& graph, const Mask& wanted, Carries carries = {}) {
  const auto compute = [&] {
    return sublist(live_vars(graph, wanted, carries), 0, graph.num_params);
  };
  return memoize("live_params", graph, compute, wanted, carries.first, carries.count);
}

/// A carry stays, as an input and as an output, if it is wanted after the loop or read inside it.
Demand loop_demand(const Graph& step, const Mask& wanted, Carries carries) {
  Demand kept{live_params(step, wanted, carries), wanted};
  for (int i = 0; i < carries.count; ++i) {
    const bool stays = wanted[i] || kept.inputs[carries.first + i];
    kept.inputs[carries.first + i] = stays;
    kept.outputs[i] = stays;
  }
  return kept;
}

Demand demand(const Equation& equation, const Mask& wanted) {
  const std::vector<GraphPtr>& bodies = equation.bodies;
  if (equation.op == Op::kCall || equation.op == Op::kRemat) {
    return {live_params(*bodies[0], wanted), wanted};
  }
  if (equation.op == Op::kCond) {
    Mask operands(equation.inputs.size() - 1);
    for (const GraphPtr& body : bodies) operands = either(operands, live_params(*body, wanted));
    return {inserted(operands, 0, true), wanted};
  }
  if (equation.op == Op::kScan) {
    const auto& attrs = equation.as<ScanAttrs>();
    return loop_demand(*bodies[0], wanted, {attrs.num_consts, attrs.num_carry});
  }
  if (equation.op == Op::kWhile) {
    const Carries carries{equation.as<WhileAttrs>().num_consts, count(wanted)};
    const Mask tested = live_params(*bodies[0], {true});
    Demand kept = loop_demand(*bodies[1], either(wanted, sublist(tested, carries.first)), carries);
    return {either(std::move(kept.inputs), tested), std::move(kept.outputs)};
  }
  return {Mask(equation.inputs.size(), true), Mask(wanted.size(), true)};
}

GraphPtr keep_only(const Graph& graph, const Mask& params, const Mask& results);

int count_kept(const Mask& flags, int begin, int size) {
  return static_cast<int>(std::count(flags.begin() + begin, flags.begin() + begin + size, true));
}

void cut(Equation& equation, const Demand& kept) {
  if (!contains(kept.inputs, false) && !contains(kept.outputs, false)) return;
  const Mask params = sublist(kept.inputs, equation.op == Op::kCond ? 1 : 0);
  for (int i = 0; i < count(equation.bodies); ++i) {
    const bool is_test = equation.op == Op::kWhile && i == 0;
    equation.bodies[i] =
        keep_only(*equation.bodies[i], params, is_test ? Mask{true} : kept.outputs);
  }
  if (auto* scan = std::get_if<ScanAttrs>(&equation.attrs)) {
    scan->num_carry = count_kept(params, scan->num_consts, scan->num_carry);
    scan->num_consts = count_kept(params, 0, scan->num_consts);
  } else if (auto* loop = std::get_if<WhileAttrs>(&equation.attrs)) {
    loop->num_consts = count_kept(params, 0, loop->num_consts);
  }
  equation.inputs = filter(equation.inputs, kept.inputs);
  equation.outputs = filter(equation.outputs, kept.outputs);
}

/// The graph with only the flagged parameters and results, which must need no other parameter.
GraphPtr keep_only(const Graph& graph, const Mask& params, const Mask& results) {
  const auto compute = [&] {
    const Mask live = live_vars(graph, results, {});
    Graph smaller{graph.num_params, graph.types, {}, filter(graph.results, results)};
    for (const Equation& equation : graph.equations) {
      const Mask wanted = pick(live, equation.outputs);
      if (!contains(wanted, true) && !has_effects(equation)) continue;
      cut(smaller.equations.emplace_back(equation), demand(equation, wanted));
    }
    return finish(std::move(smaller), filter(range(0, graph.num_params), params));
  };
  return memoize("prune", graph, compute, params, results);
}

}  // namespace

GraphPtr prune(const GraphPtr& graph) {
  return keep_only(*graph, Mask(graph->num_params, true), Mask(graph->results.size(), true));
}

}  // namespace weft::transforms
