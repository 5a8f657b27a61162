// LLVM's IRBuilder, with the structured control flow that kernels and plans share.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace weft::backends::cpu {

/// The type of a function that returns a Status.
inline llvm::FunctionType* status_function(llvm::LLVMContext& context,
                                           llvm::ArrayRef<llvm::Type*> parameters) {
  return llvm::FunctionType::get(llvm::Type::getInt32Ty(context), parameters, false);
}

/// The module's function of that name, declared if need be. Without a name it is always a new one.
inline llvm::Function* declare(llvm::Module& module, llvm::StringRef name,
                               llvm::FunctionType* type) {
  if (llvm::Function* known = module.getFunction(name)) return known;
  llvm::Function* function =
      llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
  function->setDoesNotThrow();
  return function;
}

/// Builds the body of one function.
class FunctionBuilder : public llvm::IRBuilder<> {
 public:
  FunctionBuilder(llvm::Module& module, llvm::StringRef name, llvm::FunctionType* type)
      : IRBuilder(module.getContext()), function_(declare(module, name, type)) {
    // Some processors' tuning would otherwise split 512-bit vectors in two.
    function_->addFnAttr("prefer-vector-width", "512");
    // Otherwise vectors are spilled across cache lines, where a reload cannot take them from the
    // store.
    function_->addFnAttr(llvm::Attribute::getWithStackAlignment(getContext(), llvm::Align(64)));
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
