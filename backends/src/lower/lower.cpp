#include "backends/src/lower/lower.h"

#include <utility>

#include "backends/src/cpu/schedule/emit.h"
#include "backends/src/lower/align_carries.h"
#include "backends/src/lower/rules.h"
#include "backends/src/passes/expand.h"
#include "backends/src/passes/passes.h"
#include "backends/src/plan/assign_buffers.h"
#include "ir/src/core/limits.h"
#include "transforms/src/simplify/simplify.h"
#include "transforms/src/split/budget.h"

namespace weft::backends {

NestPlan form_nests(const ir::Graph& graph, const Aliases& aliases, const Target& target,
                    const CompileOptions& options) {
  PlanBuilder plan(target, options);
  std::vector<Tensor> arguments;
  arguments.reserve(graph.num_params);
  for (ir::Var v = 0; v < graph.num_params; ++v) {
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
  return std::move(plan).finish();
}

ir::GraphPtr optimize(ir::GraphPtr graph, const CompileOptions& options) {
  const Tuning tuning = options.eager_passes ? Tuning{}.eager() : Tuning{};
  graph = transforms::inline_calls(graph);
  graph = split_complex(graph);
  graph = widen_scatters(graph);
  graph = expand_associative_scans(graph);
  graph = transforms::simplify(graph);
  graph = form_tiles(graph, tuning);
  graph = split_loops(graph, tuning);
  return align_carries(transforms::simplify(graph));
}

Plan lower(const ir::GraphPtr& graph, const Aliases& aliases, const Target& target,
           const CompileOptions& options) {
  CompileOptions alone = options;
  alone.threads = 1;
  const ir::GraphPtr fitting = transforms::fit_budgets(graph, [&](const ir::GraphPtr& tried) {
    return lower(tried, aliases, target, alone).arena_bytes;
  });
  Plan plan;
  ir::on_deep_stack([&] {
    plan = emit_kernels(form_nests(*optimize(fitting, options), aliases, target, options), target,
                        options.threads);
    assign_buffers_within(plan, options.reuse_buffers, transforms::allowed_scratch(*graph));
  });
  return plan;
}

}  // namespace weft::backends
