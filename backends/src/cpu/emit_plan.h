// A plan's routines as LLVM IR.
#pragma once

#include "backends/src/cpu/code_layout.h"
#include "backends/src/machine/executable.h"
#include "backends/src/machine/machine.h"
#include "backends/src/plan/plan.h"

namespace llvm {
class Module;
}

namespace weft::backends::cpu {

/// Defines the routine in `module`, and declares those that it calls.
void emit_routine(llvm::Module& module, const Routine& routine, const Plan& plan,
                  const CodeLayout& layout, const Machine& machine, const CompileOptions& options);

}  // namespace weft::backends::cpu
