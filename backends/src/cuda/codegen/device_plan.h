// From tensor IR to CUDA source and the launches that run it. Nothing here needs a GPU or depends
// on which one it is, so no result does either, cuBLAS's aside.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backends/src/machine/executable.h"
#include "backends/src/plan/plan.h"
#include "ir/src/core/graph.h"

namespace weft::backends::cuda {

/// An `extern "C" __global__` function. Its parameters are one pointer for each argument of a
/// Launch, it takes no dynamic shared memory, and its grid and blocks have one dimension.
struct DeviceKernel {
  std::string name;
  std::string source;
  std::int64_t blocks = 1;
  int threads = 1;
};

/// What every input, output and arena must be aligned to.
inline constexpr std::int64_t kBufferAlignment = 16;

struct DevicePlan {
  /// What the host drives: the loops and branches that did not fit inside one kernel. No Loop has
  /// more than one worker. A Launch's number is into `kernels` below; the plan's own are empty.
  Plan plan;
  std::vector<DeviceKernel> kernels;  // no two alike
  bool has_attention = false;

  /// One translation unit with all the kernels. It includes no headers, and must be compiled as
  /// C++17 without contracting multiplies and adds.
  std::string source() const;
};

/// Throws for a primitive that only the host can run.
DevicePlan plan_for_device(const ir::GraphPtr& graph, const Aliases& aliases,
                           const CompileOptions& options);

/// The graph that `plan_for_device` lowers.
ir::GraphPtr optimize_for_device(const ir::GraphPtr& graph, const CompileOptions& options);

/// As `plan_text`, for a plan that was made with `annotate`.
std::string device_plan_text(const DevicePlan& plan);

}  // namespace weft::backends::cuda
