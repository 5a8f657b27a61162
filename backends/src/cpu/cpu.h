// The CPU back end: plans compiled to native code through LLVM.
#pragma once

#include <memory>

#include "backends/src/cpu/pipeline.h"
#include "backends/src/machine/code_store.h"
#include "backends/src/machine/executable.h"

namespace weft::backends::cpu {

class Recorder;

Machine host_machine(IsaLimit limit);

/// Compiles the plan's kernels and its control flow, so that a run is one native call.
/// A plan with probes needs a `recorder`, which then holds the times of the latest run.
std::shared_ptr<const Executable> compile(const Plan& plan, const CompileOptions& options,
                                          Recorder* recorder = nullptr);

/// Lowers and compiles a graph, less whatever of that the disk cache saves.
std::shared_ptr<const Executable> load_or_compile(const ir::GraphPtr& graph, const Aliases& aliases,
                                                  const CompileOptions& options,
                                                  const CodeStore& store);

}  // namespace weft::backends::cpu
