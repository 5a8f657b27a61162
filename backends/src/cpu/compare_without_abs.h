#pragma once

#include <llvm/IR/PassManager.h>

namespace weft::backends::cpu {

/// Turns each comparison of |x| with zero into one of x. LLVM 19's instcombine drops the magnitude
/// when it joins one to a test for NaN, so that max(|x|, 0) would be 0 for a negative x.
struct CompareWithoutAbs : llvm::PassInfoMixin<CompareWithoutAbs> {
  static llvm::PreservedAnalyses run(llvm::Function& function,
                                     llvm::FunctionAnalysisManager& analyses);
};

}  // namespace weft::backends::cpu
