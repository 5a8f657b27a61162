#include "backends/src/cpu/pipeline.h"

#include "backends/src/cpu/policy.h"
#include "backends/src/cpu/routines.h"
#include "backends/src/cpu/schedule/emit.h"
#include "backends/src/cpu/stagger_loops.h"
#include "backends/src/lower/align_carries.h"
#include "backends/src/passes/expand.h"
#include "backends/src/plan/assign_buffers.h"
#include "ir/src/core/limits.h"
#include "transforms/src/simplify/simplify.h"
#include "transforms/src/split/budget.h"

namespace weft::backends::cpu {

ir::GraphPtr optimize(ir::GraphPtr graph, const CompileOptions& options) {
  const FissionLimits limits = fission_limits(kCpu);
  graph = transforms::inline_calls(graph, options.standalone ? nullptr : has_routine);
  graph = form_messages(graph);
  graph = split_complex(graph);
  graph = widen_scatters(graph);
  if (options.standalone) graph = generate_sorts(transforms::simplify(graph));
  graph = expand_associative_scans(graph);
  graph = transforms::simplify(graph);
  ir::GraphPtr leaner = slide_factors(factor_norms(graph));
  leaner = finish_after_loops(join_sliced_sums(compare_short_rows(leaner, kCpu.lanes)));
  if (leaner != graph) graph = transforms::simplify(leaner);
  graph = delay_gathers(graph);
  // From a few kilobytes on, a copy takes longer than the small kernels for its edges.
  graph = split_concats(graph, options.eager_passes ? 1 : kCpu.near_bytes / 16);
  graph = form_tiles(graph, *tile_policy(kCpu, options.eager_passes));
  graph = split_loops(graph, options.eager_passes ? limits.eager() : limits);
  return align_carries(transforms::simplify(graph));
}

Plan lower(const ir::GraphPtr& graph, const Aliases& aliases, const Machine& machine,
           const CompileOptions& options) {
  CompileOptions alone = options;
  alone.threads = 1;
  const ir::GraphPtr fitting = transforms::fit_budgets(graph, [&](const ir::GraphPtr& tried) {
    return lower(tried, aliases, machine, alone).arena_bytes;
  });
  Plan plan;
  ir::on_deep_stack([&] {
    NestPlan nests = form_nests(*optimize(fitting, options), aliases, machine, options);
    // That takes a little memory, which a budget did not count.
    if (!transforms::has_budget(*graph))
      stagger_loops(nests, options.threads, options.eager_passes);
    plan = emit_kernels(std::move(nests), machine, options.threads);
    assign_buffers_within(plan, {options.reuse_buffers, machine.arena_alignment},
                          transforms::allowed_scratch(*graph));
  });
  return plan;
}

}  // namespace weft::backends::cpu
