#include "runtime/src/jit/budget.h"

#include "backends/src/cpu/cpu.h"
#include "backends/src/cuda/codegen/device_plan.h"
#include "backends/src/cuda/program.h"
#include "backends/src/lower/lower.h"
#include "ir/src/core/diagnostics.h"
#include "runtime/src/settings/settings.h"
#include "transforms/src/split/budget.h"

namespace weft::runtime {

using namespace backends;

namespace {

std::int64_t scratch_of(const ir::GraphPtr& graph, const Aliases& aliases, CompileOptions options) {
  options.threads = 1;
  return options.device.is_cuda()
             ? cuda::plan_for_device(graph, aliases, cuda::for_card(options)).plan.arena_bytes
             : cpu::lower(graph, aliases, cpu::host_machine(options.isa), options).arena_bytes;
}

}  // namespace

ir::GraphPtr within_budget(const ir::GraphPtr& graph, const Aliases& aliases,
                           const CompileOptions& options) {
  return transforms::fit_budgets(
      graph, [&](const ir::GraphPtr& tried) { return scratch_of(tried, aliases, options); });
}

std::int64_t planned_scratch(const ir::GraphPtr& graph) {
  CompileOptions options = compile_options();
  options.device = ir::call_site().device.value_or(default_device());
  return scratch_of(graph, {}, options);
}

}  // namespace weft::runtime
