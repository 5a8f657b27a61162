#include "backends/src/cpu/interface.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/Support/MemoryBufferRef.h>
#include <llvm/Support/SourceMgr.h>

#include <algorithm>
#include <utility>

#include "backends/src/cpu/function_builder.h"
#include "backends/src/cpu/runtime.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft::backends::cpu {
namespace {

using llvm::Value;

constexpr auto kAlignment = static_cast<std::int64_t>(ir::Storage::kAlignment);

std::int64_t aligned(std::int64_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

/// Defines those functions of runtime.h that the module calls.
void add_runtime(llvm::Module& module) {
  constexpr const char* kText =
#include "standalone_runtime.inc"
      ;
  constexpr const char* kPrefix = "own.";
  llvm::SMDiagnostic error;
  if (llvm::parseAssemblyInto({kText, "runtime"}, &module, nullptr, error))
    ir::unreachable(error.getMessage().str().c_str());
  for (const std::string symbol : {kCallLibmSymbol, kParallelForSymbol}) {
    llvm::Function* own = module.getFunction(kPrefix + symbol);
    if (llvm::Function* wanted = module.getFunction(symbol)) wanted->replaceAllUsesWith(own);
  }
  for (bool erased = true; std::exchange(erased, false);) {
    for (llvm::Function& function : llvm::make_early_inc_range(module)) {
      if (function.use_empty() &&
          (function.isDeclaration() || function.getName().starts_with(kPrefix))) {
        function.eraseFromParent();
        erased = true;
      }
    }
  }
}

/// Takes the caller's inputs, outputs and scratch, and then a parallel-for and its context.
class Adapter {
 public:
  Adapter(llvm::Module& module, const Interface& interface)
      : module_(module),
        interface_(interface),
        b_(module, "",
           status_function(
               module.getContext(),
               std::vector<llvm::Type*>(5, llvm::PointerType::get(module.getContext(), 0)))) {}

  llvm::Function* emit(std::int64_t arena_bytes) {
    const int first_input = ir::count(interface_.constants);
    const int first_output = first_input + ir::count(interface_.inputs);
    Value* buffers = b_.stack_slot(
        llvm::ArrayType::get(b_.getPtrTy(), first_output + interface_.outputs.size()));
    const auto pass = [&](int position, Value* pointer) {
      b_.CreateStore(pointer, b_.CreateConstGEP1_64(b_.getPtrTy(), buffers, position));
    };
    for (int i = 0; i < first_input; ++i) pass(i, constant(interface_.constants[i]));
    std::int64_t room = aligned(arena_bytes);
    for (int i = 0; i < ir::count(interface_.inputs); ++i)
      pass(first_input + i, safe_input(i, room));
    for (int k = 0; k < ir::count(interface_.outputs); ++k) {
      pass(first_output + k, output(k));
      if (const int i = interface_.updated[k]; i >= 0) {
        copy_if(b_.CreateICmpNE(input(i), output(k)), output(k), i);
        pass(first_input + i, output(k));
      }
    }
    Value* run = b_.stack_slot(llvm::ArrayType::get(b_.getPtrTy(), 2));
    for (const int i : {0, 1})
      b_.CreateStore(b_.parameter(3 + i), b_.CreateConstGEP1_64(b_.getPtrTy(), run, i));
    b_.CreateRet(b_.CreateCall(module_.getFunction(kEntrySymbol), {run, buffers, b_.parameter(2)}));
    return b_.function();
  }

 private:
  Value* listed(int list, int i) {
    return b_.CreateLoad(b_.getPtrTy(),
                         b_.CreateConstGEP1_64(b_.getPtrTy(), b_.parameter(list), i));
  }
  Value* input(int i) { return listed(0, i); }
  Value* output(int k) { return listed(1, k); }

  Value* constant(std::span<const std::byte> bytes) {
    if (interface_.is_for_this_process)
      return b_.CreateIntToPtr(b_.getInt64(reinterpret_cast<std::uintptr_t>(bytes.data())),
                               b_.getPtrTy());
    llvm::Constant* data = llvm::ConstantDataArray::getRaw(
        {reinterpret_cast<const char*>(bytes.data()), bytes.size()}, bytes.size(), b_.getInt8Ty());
    auto* global = new llvm::GlobalVariable(module_, data->getType(), true,
                                            llvm::GlobalValue::PrivateLinkage, data);
    global->setAlignment(llvm::Align(kAlignment));
    return global;
  }

  void copy_if(Value* condition, Value* to, int i) {
    llvm::BasicBlock* copying = b_.new_block();
    llvm::BasicBlock* after = b_.new_block();
    b_.CreateCondBr(condition, copying, after);
    b_.SetInsertPoint(copying);
    b_.CreateMemCpy(to, {}, input(i), {}, interface_.inputs[i].bytes());
    b_.continue_in(after);
  }

  /// The input, or a copy at `room` in the scratch if an output would overwrite it.
  Value* safe_input(int i, std::int64_t& room) {
    if (!interface_.may_be_overwritten(i)) return input(i);
    Value* clashes = is_among_outputs(input(i));
    Value* aside = b_.CreatePtrAdd(b_.parameter(2), b_.getInt64(room));
    room += aligned(interface_.inputs[i].bytes());
    copy_if(clashes, aside, i);
    return b_.CreateSelect(clashes, aside, input(i));
  }

  /// As a loop, so that the code does not grow with the square of the arrays' number.
  Value* is_among_outputs(Value* pointer) {
    Value* found = b_.stack_slot(b_.getInt1Ty());
    b_.CreateStore(b_.getFalse(), found);
    llvm::PHINode* k = b_.open_loop(b_.getInt64(0));
    Value* other = b_.CreateLoad(b_.getPtrTy(), b_.CreateGEP(b_.getPtrTy(), b_.parameter(1), k));
    b_.CreateStore(
        b_.CreateOr(b_.CreateLoad(b_.getInt1Ty(), found), b_.CreateICmpEQ(pointer, other)), found);
    b_.close_loop(k, b_.getInt64(interface_.outputs.size()));
    return b_.CreateLoad(b_.getInt1Ty(), found);
  }

  llvm::Module& module_;
  const Interface& interface_;
  FunctionBuilder b_;
};

/// Passes its own parameters on, and null for the rest.
void emit_export(llvm::Module& module, const std::string& name, int parameters,
                 llvm::Function* adapter) {
  if (llvm::Function* hidden = module.getFunction(name)) hidden->setName("");
  FunctionBuilder b(module, name,
                    status_function(module.getContext(),
                                    adapter->getFunctionType()->params().take_front(parameters)));
  std::vector<Value*> arguments(adapter->arg_size(), llvm::ConstantPointerNull::get(b.getPtrTy()));
  for (int i = 0; i < parameters; ++i) arguments[i] = b.parameter(i);
  b.CreateRet(b.CreateCall(adapter, arguments));
}

}  // namespace

bool Interface::may_be_overwritten(int input) const {
  const std::int64_t bytes = inputs[input].bytes();
  return bytes > 0 && !ir::contains(updated, input) &&
         std::ranges::any_of(outputs, [&](const Type& type) { return type.bytes() == bytes; });
}

std::int64_t Interface::scratch_bytes(std::int64_t arena_bytes) const {
  std::int64_t total = aligned(arena_bytes);
  for (int i = 0; i < ir::count(inputs); ++i)
    total += may_be_overwritten(i) ? aligned(inputs[i].bytes()) : 0;
  return std::max(total, kAlignment);
}

void emit_interface(llvm::Module& module, const Interface& interface, std::int64_t arena_bytes) {
  add_runtime(module);
  llvm::Function* adapter = Adapter(module, interface).emit(arena_bytes);
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) function.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  emit_export(module, interface.name, 3, adapter);
  if (interface.is_parallel) emit_export(module, interface.name + "_parallel", 5, adapter);
}

}  // namespace weft::backends::cpu
