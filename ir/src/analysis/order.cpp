#include "ir/src/analysis/order.h"

#include <algorithm>
#include <utility>

#include "ir/src/analysis/sources.h"

namespace weft::ir {
namespace {

/// For each Var, the position of the last equation that reads it, itself or through views.
std::vector<int> last_uses(const Graph& graph) {
  Vars base = range(0, count(graph.types));
  std::vector<int> last(graph.types.size());
  for (int i = 0; i < count(graph.equations); ++i) {
    const Equation& equation = graph.equations[i];
    for (const Var v : equation.inputs) last[base[v]] = i;
    const Op op = equation.op;
    if (op == Op::kReshape || op == Op::kTranspose || op == Op::kSlice) {
      base[equation.outputs[0]] = base[equation.inputs[0]];
    }
  }
  return pick(last, base);
}

}  // namespace

std::vector<const Equation*> readers_first(const Graph& graph,
                                           absl::FunctionRef<bool(const Equation&)> is_urgent) {
  const std::vector<int> last_use = last_uses(graph);
  std::vector<int> ready(graph.types.size());
  std::vector<std::pair<int, const Equation*>> timed;
  int last_effect = 0;
  for (int i = 0; i < count(graph.equations); ++i) {
    const Equation& equation = graph.equations[i];
    int time = is_urgent(equation) ? 0 : 2 * i;
    if (equation.op == Op::kScatter || !equation.bodies.empty()) {
      for (const Source& source : output_sources(graph, equation)) {
        if (!source.is_written()) continue;
        time = std::max(time, 2 * last_use[equation.inputs[source.param]] + 1);
      }
    }
    for (const Var v : equation.inputs) time = std::max(time, ready[v]);
    if (has_effects(equation)) time = last_effect = std::max(time, last_effect);
    for (const Var v : equation.outputs) ready[v] = time;
    timed.emplace_back(time, &equation);
  }
  std::sort(timed.begin(), timed.end());
  return each(timed, [](const auto& entry) { return entry.second; });
}

}  // namespace weft::ir
