#include "transforms/src/carries/feedback.h"

namespace weft::transforms {

using namespace ir;

Mask reach(const Feedback& loop, const Mask& params, PassesOn passes_on) {
  // The nodes are the body's values, and after them its equations.
  const Graph& body = *loop.body;
  std::vector<std::vector<int>> dependents(body.types.size());
  for (const Equation& equation : body.equations) {
    if (!passes_on(equation)) continue;
    for (const Var v : equation.inputs) dependents[v].push_back(count(dependents));
    dependents.push_back(equation.outputs);
  }
  for (const int first : loop.firsts) {
    for (int i = 0; i < loop.num_carry; ++i) dependents[body.results[i]].push_back(first + i);
  }
  Mask reached = params;
  reached.resize(dependents.size());
  std::vector<int> pending = filter(range(0, body.num_params), params);
  while (!pending.empty()) {
    const int node = pending.back();
    pending.pop_back();
    for (const int dependent : dependents[node]) {
      if (!reached[dependent]) pending.push_back(dependent);
      reached[dependent] = true;
    }
  }
  return sublist(reached, 0, body.num_params);
}

Mask settle(const Feedback& loop, Mask params, PassesOn passes_on,
            absl::FunctionRef<Mask(const Mask&)> step) {
  for (;;) {
    const Mask before = params = reach(loop, params, passes_on);
    const Mask results = step(params);
    for (const int first : loop.firsts) {
      for (int i = 0; i < loop.num_carry; ++i) params[first + i] = params[first + i] || results[i];
    }
    if (params == before) return params;
  }
}

}  // namespace weft::transforms
