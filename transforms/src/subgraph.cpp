#include "transforms/src/subgraph.h"

#include <utility>

namespace weft::transforms {

using namespace ir;

Mask needed_given(const Graph& graph, const Vars& results, const Mask& given) {
  Mask needed(graph.types.size());
  for (const Var v : results) needed[v] = true;
  const auto to_compute = [&](Var v) { return needed[v] && !given[v]; };
  for (auto equation = graph.equations.rbegin(); equation != graph.equations.rend(); ++equation) {
    if (std::none_of(equation->outputs.begin(), equation->outputs.end(), to_compute)) continue;
    for (const Var v : equation->inputs) needed[v] = true;
  }
  return needed;
}

GraphPtr subgraph(const Graph& graph, const Vars& params, const Vars& results) {
  Graph part{0, graph.types, graph.equations, results};
  Mask given(graph.types.size());
  for (const Var v : params) given[v] = true;
  // What used to define a parameter now defines a value that nothing reads.
  for (Equation& equation : part.equations) {
    for (Var& v : equation.outputs) {
      if (!given[v]) continue;
      part.types.push_back(graph.types[v]);
      v = count(part.types) - 1;
    }
  }
  return finish(std::move(part), params);
}

}  // namespace weft::transforms
