// LLVM's IRBuilder, with the structured control flow that kernels and plans share.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace weft::backends::cpu {

/// Builds one internal function that returns a Status.
class FunctionBuilder : public llvm::IRBuilder<> {
 public:
  FunctionBuilder(llvm::Module& module, const llvm::Twine& name,
                  llvm::ArrayRef<llvm::Type*> parameters)
      : IRBuilder(module.getContext()),
        function_(llvm::Function::Create(llvm::FunctionType::get(getInt32Ty(), parameters, false),
                                         llvm::Function::InternalLinkage, name, module)) {
    function_->setDoesNotThrow();
    // Some processors' tuning would otherwise split 512-bit vectors in two.
    function_->addFnAttr("prefer-vector-width", "512");
    llvm::BasicBlock* prologue = new_block();
    llvm::BasicBlock* body = new_block();
    prologue_end_ = llvm::BranchInst::Create(body, prologue);
    SetInsertPoint(body);
  }

  llvm::Function* function() const { return function_; }
  llvm::Argument* parameter(unsigned position) const { return function_->getArg(position); }
  llvm::BasicBlock* new_block() { return llvm::BasicBlock::Create(getContext(), "", function_); }

  /// Has `emit` add to the code that runs once, on entry.
  llvm::Value* in_prologue(llvm::function_ref<llvm::Value*()> emit) {
    const InsertPointGuard guard(*this);
    SetInsertPoint(prologue_end_);
    return emit();
  }

  llvm::Value* stack_slot(llvm::Type* type) {
    return in_prologue([&] { return CreateAlloca(type); });
  }

  /// Starts a loop, whose counter is the result. Its end must be above its `begin`.
  llvm::PHINode* open_loop(llvm::Value* begin) {
    llvm::BasicBlock* before = GetInsertBlock();
    continue_in(new_block());
    llvm::PHINode* counter = CreatePHI(getInt64Ty(), 2);
    counter->addIncoming(begin, before);
    return counter;
  }

  void close_loop(llvm::PHINode* counter, llvm::Value* end) {
    llvm::Value* next = CreateAdd(counter, getInt64(1), "", /*HasNUW=*/true, /*HasNSW=*/true);
    counter->addIncoming(next, GetInsertBlock());
    llvm::BasicBlock* after = new_block();
    CreateCondBr(CreateICmpNE(next, end), counter->getParent(), after);
    SetInsertPoint(after);
  }

  void continue_in(llvm::BasicBlock* block) {
    CreateBr(block);
    SetInsertPoint(block);
  }

  /// Calls a function of runtime.h.
  llvm::CallInst* call_runtime(const char* symbol, llvm::Type* result,
                               llvm::ArrayRef<llvm::Value*> arguments) {
    llvm::SmallVector<llvm::Type*> types;
    for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
    auto* type = llvm::FunctionType::get(result, types, false);
    llvm::CallInst* call =
        CreateCall(function_->getParent()->getOrInsertFunction(symbol, type), arguments);
    call->setDoesNotThrow();
    return call;
  }

 private:
  llvm::Function* function_;
  llvm::Instruction* prologue_end_ = nullptr;
};

}  // namespace weft::backends::cpu
