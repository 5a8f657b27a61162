#include "backends/src/cpu/hidden_zeros.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include <map>

namespace weft::backends::cpu {
namespace {

constexpr const char* kZero = "weft.zero";

llvm::Value* hidden_zero(llvm::Function& user, llvm::Type* type) {
  llvm::Function* zero =
      llvm::Function::Create(llvm::FunctionType::get(type, false),
                             llvm::GlobalValue::ExternalLinkage, kZero, user.getParent());
  zero->setDoesNotAccessMemory();
  zero->setDoesNotThrow();
  zero->setWillReturn();
  return llvm::CallInst::Create(zero, {}, "", user.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
}

}  // namespace

llvm::PreservedAnalyses HideZeros::run(llvm::Function& function,
                                       llvm::FunctionAnalysisManager& /*analyses*/) {
  std::map<llvm::Type*, llvm::Value*> zeros;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    const auto* compare = llvm::dyn_cast<llvm::FCmpInst>(&instruction);
    if (compare == nullptr || compare->isCommutative()) continue;
    for (llvm::Use& operand : instruction.operands()) {
      if (!llvm::PatternMatch::match(operand.get(), llvm::PatternMatch::m_AnyZeroFP())) continue;
      llvm::Value*& zero = zeros[operand->getType()];
      if (zero == nullptr) zero = hidden_zero(function, operand->getType());
      operand.set(zero);
    }
  }
  return llvm::PreservedAnalyses::allInSet<llvm::CFGAnalyses>();
}

void reveal_zeros(llvm::Module& module) {
  for (llvm::Function& zero : llvm::make_early_inc_range(module)) {
    if (!zero.getName().starts_with(kZero)) continue;
    for (llvm::User* call : llvm::make_early_inc_range(zero.users())) {
      call->replaceAllUsesWith(llvm::Constant::getNullValue(call->getType()));
      llvm::cast<llvm::Instruction>(call)->eraseFromParent();
    }
    zero.eraseFromParent();
  }
}

}  // namespace weft::backends::cpu
