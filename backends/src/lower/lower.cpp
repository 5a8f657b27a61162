#include "backends/src/lower/lower.h"

#include <utility>

#include "backends/src/lower/rules.h"
#include "backends/src/plan/overlap_messages.h"

namespace weft::backends {

NestPlan form_nests(const Graph& graph, const Aliases& aliases, const Machine& machine,
                    const CompileOptions& options) {
  PlanBuilder plan(machine, options);
  std::vector<Tensor> arguments;
  arguments.reserve(graph.num_params);
  for (Var v = 0; v < graph.num_params; ++v) {
    arguments.push_back({load(plan.allocate(graph.types[v], v))});
  }
  std::vector<View> destinations;
  for (int slot = 0; slot < ir::count(graph.results); ++slot) {
    if (!aliases.empty() && aliases[slot] >= 0) {
      arguments[aliases[slot]].writable = true;
      destinations.push_back(arguments[aliases[slot]].expr->view);
    } else {
      destinations.push_back(
          plan.allocate(graph.types[graph.results[slot]], graph.num_params + slot));
    }
  }
  lower_body(plan, graph, arguments, std::move(destinations));
  NestPlan nests = std::move(plan).finish();
  if (graph.has_effects) overlap_messages(nests.plan);
  return nests;
}

}  // namespace weft::backends
