// One call of a plan on a GPU.
#pragma once

#include <cstddef>
#include <span>

#include "backends/src/cuda/blas.h"
#include "backends/src/cuda/gpu.h"
#include "backends/src/cuda/module.h"
#include "backends/src/cuda/stages.h"
#include "backends/src/plan/plan.h"

namespace weft::backends::cuda {

/// All that a call needs but its arguments. It cannot move: the stages point into the plan, and
/// graphs are kept under its address.
struct LoadedPlan {
  Gpu& gpu;
  Plan plan;
  Module module;
  Blas* blas = nullptr;  // only if the plan has a Gemm
  bool tf32 = false;
  Stages stages = cut_into_stages(plan.main, GraphCache::kMaxLaunches);
};

/// Queues the plan's work. It waits for the card only to read the condition of a While or a Branch,
/// or the arguments of a HostCall, and holds no lock then, nor during the call.
void run_plan(const LoadedPlan& loaded, std::span<std::byte* const> buffers);

}  // namespace weft::backends::cuda
