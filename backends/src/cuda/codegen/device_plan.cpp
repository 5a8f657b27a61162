#include "backends/src/cuda/codegen/device_plan.h"

#include "backends/src/cuda/codegen/attention/attention.h"
#include "backends/src/cuda/codegen/brief_launches.h"
#include "backends/src/cuda/codegen/form_kernels.h"
#include "backends/src/cuda/codegen/policy.h"
#include "backends/src/cuda/codegen/print_code.h"
#include "backends/src/cuda/codegen/totals.h"
#include "backends/src/lower/align_carries.h"
#include "backends/src/lower/lower.h"
#include "backends/src/plan/assign_buffers.h"
#include "backends/src/plan/plan_text.h"
#include "backends/src/plan/quantities.h"
#include "backends/src/plan/steps.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/limits.h"
#include "transforms/src/simplify/simplify.h"
#include "transforms/src/split/budget.h"

namespace weft::backends::cuda {

namespace {

// Unlike a CPU's, loops are split before they are tiled, so that what leaves one has the whole
// card.
ir::GraphPtr expand(ir::GraphPtr graph, const CompileOptions& options) {
  const bool eager = options.eager_passes;
  const SerialLimits limits = serial_limits(eager);
  graph = chunk_associative_pullbacks(graph, limits);
  graph = transforms::inline_calls(graph, options.tensor_cores ? has_attention_kernels : nullptr);
  graph = narrow_attention_pullbacks(graph);
  graph = form_messages(graph);
  graph = split_complex(graph);
  graph = factor_norms(transforms::simplify(graph));
  graph = keep_halves_narrow(graph);
  graph = widen_scatters(graph);
  graph = sum_scatters(graph);
  graph = sort_scatters(graph, limits);
  graph = expand_sorts(graph, limits);
  graph = chunk_associative_scans(graph, limits);
  graph = expand_associative_scans(graph);
  graph = transforms::simplify(graph);
  graph = split_loops(graph, fission_limits(eager));
  return transforms::simplify(graph);
}

struct Lowered {
  ir::GraphPtr graph;
  DevicePlan device;
};

/// Whether some tile turned out too large for a kernel, so that the host would launch each one.
bool drives_tiles(const Plan& plan) {
  bool found = false;
  for_each_step(plan.main, [&](const Step& step) {
    const auto* loop = std::get_if<Loop>(&step.action);
    found |= loop != nullptr && loop->independent;
  });
  return found;
}

Lowered lower_for_device(const ir::GraphPtr& graph, const Aliases& aliases,
                         CompileOptions options) {
  options.threads = 1;
  const auto lower = [&](const ir::GraphPtr& passed) {
    const ir::GraphPtr ready = align_carries(passed);
    NestPlan nests = form_nests(*ready, aliases, kCard, options);
    if (options.brief_launches) keep_launches_brief(nests);
    Lowered made{ready, form_kernels(std::move(nests), options)};
    assign_buffers(made.device.plan, {options.reuse_buffers, kCard.arena_alignment});
    return made;
  };
  Lowered lowered;
  ir::on_deep_stack([&] {
    const ir::GraphPtr whole = expand(graph, options);
    lowered = lower(transforms::simplify(form_tiles(whole, *tile_policy(options.eager_passes))));
    if (drives_tiles(lowered.device.plan)) lowered = lower(whole);
  });
  return lowered;
}

}  // namespace

ir::GraphPtr optimize_for_device(const ir::GraphPtr& graph, const CompileOptions& options) {
  return lower_for_device(graph, {}, options).graph;
}

DevicePlan plan_for_device(const ir::GraphPtr& graph, const Aliases& aliases,
                           const CompileOptions& options) {
  return lower_for_device(graph, aliases, options).device;
}

std::string DevicePlan::source() const {
  std::string text(prelude());
  if (has_attention) text += attention_library();
  for (const DeviceKernel& kernel : kernels) text += "\n" + kernel.source;
  return text;
}

std::string device_plan_text(const DevicePlan& plan) {
  const auto sharing = [](const DeviceKernel& kernel) {
    return ir::cat(counted(kernel.blocks, "block"), " of ", kernel.threads, " threads");
  };
  const auto [launches, bytes] = totals_of(plan.plan.main);
  return ir::cat(plan_text(plan.plan, ir::each(plan.kernels, sharing)), "in all: ", launches,
                 launches == 1 ? " launch, " : " launches, ", bytes_text(bytes),
                 " to and from global memory\n");
}

}  // namespace weft::backends::cuda
