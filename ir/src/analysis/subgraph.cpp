#include "ir/src/analysis/subgraph.h"

#include <utility>

#include "ir/src/analysis/silence.h"

namespace weft::ir {

namespace {

GraphPtr cut_out(Graph part, const Vars& params, const Vars& results) {
  part.results = results;
  Mask given(part.types.size());
  for (const Var v : params) given[v] = true;
  // What used to define a parameter now defines a value that nothing reads.
  for (Equation& equation : part.equations) {
    for (Var& v : equation.outputs) {
      if (!given[v]) continue;
      part.types.push_back(Type(part.types[v]));
      v = count(part.types) - 1;
    }
  }
  return finish(std::move(part), params);
}

}  // namespace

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
  Graph silent = graph;
  remove_effects(silent);
  return cut_out(std::move(silent), params, results);
}

GraphPtr subgraph_with_effects(const Graph& graph, const Vars& params, const Vars& results) {
  return cut_out(graph, params, results);
}

}  // namespace weft::ir
