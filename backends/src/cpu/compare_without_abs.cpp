#include "backends/src/cpu/compare_without_abs.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

namespace weft::backends::cpu {

llvm::PreservedAnalyses CompareWithoutAbs::run(llvm::Function& function,
                                               llvm::FunctionAnalysisManager& /*analyses*/) {
  using namespace llvm::PatternMatch;
  using Compare = llvm::FCmpInst;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* compare = llvm::dyn_cast<Compare>(&instruction);
    if (compare == nullptr) continue;
    if (match(compare->getOperand(0), m_AnyZeroFP())) compare->swapOperands();
    if (!match(compare->getOperand(1), m_AnyZeroFP())) continue;
    for (llvm::Value* x = nullptr; match(compare->getOperand(0), m_FAbs(m_Value(x)));) {
      // A predicate has a bit for each outcome. An x below zero now has that of one above.
      const unsigned others = compare->getPredicate() & ~Compare::FCMP_OLT;
      compare->setPredicate(Compare::Predicate(
          (others & Compare::FCMP_OGT) != 0 ? others | Compare::FCMP_OLT : others));
      compare->setOperand(0, x);
    }
  }
  llvm::PreservedAnalyses kept;
  kept.preserveSet<llvm::CFGAnalyses>();
  return kept;
}

}  // namespace weft::backends::cpu
