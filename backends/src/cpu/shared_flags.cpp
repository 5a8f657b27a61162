#include "backends/src/cpu/shared_flags.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

#include <algorithm>

#include "ir/src/core/thresholds.h"

namespace weft::backends::cpu {
namespace {

/// The bits in a lane of what a mask goes on to select.
unsigned selected_bits(const llvm::User* user) {
  for (int i = 0; i < ir::kShortSearch && user->getType()->isIntOrIntVectorTy(1); ++i) {
    if (user->user_empty()) break;
    user = *user->user_begin();
  }
  return std::max(user->getType()->getScalarSizeInBits(), 8U);
}

}  // namespace

void widen_shared_flags(llvm::Function& function) {
  for (llvm::Instruction& in : llvm::instructions(function)) {
    const auto* type = llvm::dyn_cast<llvm::FixedVectorType>(in.getType());
    llvm::Value* flag =
        type != nullptr && type->isIntOrIntVectorTy(1) ? llvm::getSplatValue(&in) : nullptr;
    if (flag == nullptr) continue;
    for (llvm::Use& use : llvm::make_early_inc_range(in.uses())) {
      auto* user = llvm::cast<llvm::Instruction>(use.getUser());
      if (llvm::isa<llvm::PHINode>(user)) continue;
      llvm::IRBuilder<> b(&in);
      llvm::Value* wide = b.CreateVectorSplat(type->getNumElements(),
                                              b.CreateSExt(flag, b.getIntNTy(selected_bits(user))));
      b.SetInsertPoint(user);
      use.set(b.CreateIsNeg(wide));
    }
  }
}

}  // namespace weft::backends::cpu
