#include "backends/src/cpu/step_addresses.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Local.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "ir/src/core/thresholds.h"

namespace weft::backends::cpu {
namespace {

using llvm::Value;
using namespace llvm::PatternMatch;

/// A pointer, plus multiples of integers, plus a constant. It wraps around as they do.
struct Sum {
  Value* pointer = nullptr;
  llvm::SmallMapVector<Value*, std::uint64_t, 4> multiples;
  std::uint64_t constant = 0;

  void add(Value* x, std::uint64_t times, int depth = 0) {
    Value *a = nullptr, *b = nullptr;
    std::uint64_t k = 0;
    const bool goes_on = depth < ir::kShortSearch;
    if (match(x, m_ConstantInt(k))) {
      constant += times * k;
    } else if (goes_on && match(x, m_AddLike(m_Value(a), m_Value(b)))) {
      add(a, times, depth + 1);
      add(b, times, depth + 1);
    } else if (goes_on && match(x, m_Sub(m_Value(a), m_Value(b)))) {
      add(a, times, depth + 1);
      add(b, -times, depth + 1);
    } else if (goes_on && match(x, m_Mul(m_Value(a), m_ConstantInt(k)))) {
      add(a, times * k, depth + 1);
    } else if (goes_on && match(x, m_Shl(m_Value(a), m_ConstantInt(k))) && k < 64) {
      add(a, times << k, depth + 1);
    } else {
      multiples[x] += times;
    }
  }
};

Sum sum_of(Value* address, const llvm::DataLayout& layout) {
  Sum sum{address};
  while (auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(sum.pointer)) {
    if (step->getNumIndices() != 1 || !step->getOperand(1)->getType()->isIntegerTy(64)) break;
    sum.add(step->getOperand(1), layout.getTypeAllocSize(step->getSourceElementType()));
    sum.pointer = step->getPointerOperand();
  }
  return sum;
}

llvm::Use* address_in(llvm::Instruction& in) {
  if (llvm::isa<llvm::StoreInst>(in)) return &in.getOperandUse(1);
  const bool reads =
      llvm::isa<llvm::LoadInst>(in) || match(&in, m_Intrinsic<llvm::Intrinsic::prefetch>());
  return reads ? &in.getOperandUse(0) : nullptr;
}

/// A loop that leaves when `counter + 1` is the second operand of `test`.
class Stepper {
 public:
  Stepper(llvm::PHINode& counter, llvm::ICmpInst& test)
      : counter_(counter),
        test_(test),
        loop_(*counter.getParent()),
        before_(*counter.getIncomingBlock(counter.getIncomingBlock(0) == &loop_ ? 1 : 0)),
        ahead_(before_.getTerminator()) {}

  void run() {
    llvm::SmallVector<llvm::WeakTrackingVH> replaced = {test_.getOperand(0)};
    for (llvm::Instruction& in : loop_) {
      llvm::Use* address = address_in(in);
      if (address == nullptr) continue;
      Sum sum = sum_of(*address, loop_.getModule()->getDataLayout());
      const std::uint64_t stride = sum.multiples.lookup(&counter_);
      sum.multiples.erase(&counter_);
      if (stride == 0 || !is_fixed(sum.pointer) ||
          !llvm::all_of(sum.multiples, [&](const auto& term) { return is_fixed(term.first); }))
        continue;
      replaced.push_back(address->get());
      llvm::IRBuilder<> b(&in);
      address->set(
          b.CreatePtrAdd(b.CreatePtrAdd(base(sum), offset(stride)), b.getInt64(sum.constant)));
    }
    if (offsets_.empty()) return;
    const auto& [stride, first] = offsets_.front();
    test_.setOperand(0, first->getIncomingValueForBlock(&loop_));
    test_.setOperand(1, scaled(test_.getOperand(1), stride));
    llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(replaced);
    llvm::RecursivelyDeleteDeadPHINode(&counter_);
  }

 private:
  bool is_fixed(const Value* x) const {
    const auto* in = llvm::dyn_cast<llvm::Instruction>(x);
    return in == nullptr || in->getParent() != &loop_;
  }

  Value* scaled(Value* x, std::uint64_t times) {
    return times == 1 ? x : ahead_.CreateMul(x, ahead_.getInt64(times));
  }

  Value* base(const Sum& sum) {
    std::vector<std::pair<Value*, std::uint64_t>> key(sum.multiples.begin(), sum.multiples.end());
    std::ranges::sort(key);
    Value*& known = bases_[{sum.pointer, key}];
    if (known != nullptr) return known;
    known = sum.pointer;
    for (const auto& [x, times] : sum.multiples)
      known = ahead_.CreatePtrAdd(known, scaled(x, times));
    return known;
  }

  Value* offset(std::uint64_t stride) {
    llvm::PHINode*& known = offsets_[stride];
    if (known != nullptr) return known;
    known = llvm::IRBuilder<>(&counter_).CreatePHI(counter_.getType(), 2);
    known->addIncoming(scaled(counter_.getIncomingValueForBlock(&before_), stride), &before_);
    known->addIncoming(llvm::IRBuilder<>(&test_).CreateAdd(known, ahead_.getInt64(stride)), &loop_);
    return known;
  }

  llvm::PHINode& counter_;
  llvm::ICmpInst& test_;
  llvm::BasicBlock &loop_, &before_;
  llvm::IRBuilder<> ahead_;
  std::map<std::pair<Value*, std::vector<std::pair<Value*, std::uint64_t>>>, Value*> bases_;
  llvm::MapVector<std::uint64_t, llvm::PHINode*> offsets_;
};

}  // namespace

void step_addresses(llvm::Function& function) {
  for (llvm::BasicBlock& block : function) {
    const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block.getTerminator());
    if (branch == nullptr || !branch->isConditional() || !block.hasNPredecessors(2)) continue;
    auto* test = llvm::dyn_cast<llvm::ICmpInst>(branch->getCondition());
    if (test == nullptr || !test->isEquality() || test->getParent() != &block) continue;
    const auto* end = llvm::dyn_cast<llvm::Instruction>(test->getOperand(1));
    if (branch->getSuccessor(test->isTrueWhenEqual() ? 1 : 0) != &block ||
        (end != nullptr && end->getParent() == &block))
      continue;
    for (llvm::PHINode& counter : block.phis()) {
      Value* next = counter.getIncomingValueForBlock(&block);
      if (next != test->getOperand(0) || !counter.getType()->isIntegerTy(64) ||
          !match(next, m_NUWAdd(m_Specific(&counter), m_One())))
        continue;
      Stepper(counter, *test).run();
      break;
    }
  }
}

}  // namespace weft::backends::cpu
