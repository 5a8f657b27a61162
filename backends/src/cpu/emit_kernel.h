// Kernel IR as LLVM IR.
#pragma once

#include <string>
#include <vector>

#include "backends/src/cpu/runtime.h"
#include "backends/src/plan/kernel.h"

namespace llvm {
class Function;
class FunctionType;
class LLVMContext;
class MDNode;
class Module;
}  // namespace llvm

namespace weft::backends::cpu {

struct KernelOptions {
  std::string name;  // empty for a copy to inline
  int number = 0;    // in the plan
  bool has_fma = false;
  bool check_bounds = false;
  /// Empty, or for each pointer the type-based alias tag of the accesses through it.
  std::vector<llvm::MDNode*> alias_tags;
};

/// A kernel returns a Status. It takes the kernel's pointers; then, if bounds are checked, two
/// i64 for each: the bytes from its buffer's start to it, and the bytes in that buffer; and then,
/// if the kernel has several tasks, the i64 begin and end of those to run.
llvm::FunctionType* kernel_type(llvm::LLVMContext& context, const Kernel& kernel,
                                bool check_bounds);

llvm::Function* emit_kernel(llvm::Module& module, const Kernel& kernel,
                            const KernelOptions& options);

}  // namespace weft::backends::cpu
