// A plan's control flow as LLVM IR.
#pragma once

#include <vector>

#include "backends/src/cpu/runtime.h"
#include "backends/src/executable.h"
#include "backends/src/lower/plan.h"

namespace llvm {
class Module;
}

namespace weft::backends::cpu {

/// Defines kEntrySymbol, an Entry, and all that it calls. Returns the plan's host functions, in the
/// order in which the code numbers them.
std::vector<HostFunction> emit_plan(llvm::Module& module, const Plan& plan,
                                    const CompileOptions& options);

}  // namespace weft::backends::cpu
