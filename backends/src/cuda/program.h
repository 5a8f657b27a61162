// The CUDA back end: plans compiled by NVRTC, and run through the driver and cuBLAS.
#pragma once

#include <memory>
#include <string>

#include "backends/src/cuda/codegen/device_plan.h"
#include "backends/src/machine/code_store.h"
#include "backends/src/machine/executable.h"

namespace weft::backends::cuda {

/// The options with what their card asks for.
CompileOptions for_card(CompileOptions options);

/// Plans `graph`, and loads that on `options.device`.
std::shared_ptr<const Executable> compile(const ir::GraphPtr& graph, const Aliases& aliases,
                                          const CompileOptions& options, const CodeStore& store);

/// Compiles `source`, which defines the plan's kernels, and loads it on `options.device`.
std::shared_ptr<const Executable> load(DevicePlan plan, const std::string& source,
                                       const CompileOptions& options, const CodeStore& store);

}  // namespace weft::backends::cuda
