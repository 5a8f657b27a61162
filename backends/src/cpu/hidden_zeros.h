#pragma once

#include <llvm/IR/PassManager.h>

namespace weft::backends::cpu {

/// LLVM 19's instcombine drops the magnitude from |x| > 0 when it joins that to a test for NaN, so
/// that max(|x|, 0) would be 0 for a negative x. It also makes magnitudes of its own. So while it
/// runs, each zero that a float is ordered against is a call that it cannot see into.
struct HideZeros : llvm::PassInfoMixin<HideZeros> {
  static llvm::PreservedAnalyses run(llvm::Function& function,
                                     llvm::FunctionAnalysisManager& analyses);
};

void reveal_zeros(llvm::Module& module);

}  // namespace weft::backends::cpu
