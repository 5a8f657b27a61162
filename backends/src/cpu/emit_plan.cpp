// The driver: native code for a plan's loops, branches and launches.
//
// A scan whose step is a few scalar operations should cost a few cycles a step. So small kernels
// inside loops are inlined, and their accesses are tagged with the buffers they belong to. LLVM can
// then forward one kernel's stores to the next one's loads, and keep carries in registers although
// the plan puts them in memory. Every other kernel is compiled once and called.
//
// Two kinds of code are moved out of line, into a Region that finds the driver's variables in a
// frame: the body of a parallel loop, and the pieces of a long block, since LLVM's time grows
// faster than the size of a function.
#include "backends/src/cpu/emit_plan.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <algorithm>
#include <utility>

#include "backends/src/cpu/code_layout.h"
#include "backends/src/cpu/emit_kernel.h"
#include "backends/src/cpu/function_builder.h"
#include "backends/src/cpu/host.h"
#include "backends/src/cpu/overlap.h"
#include "ir/src/diagnostics.h"
#include "ir/src/lists.h"

namespace weft::backends::cpu {
namespace {

using llvm::Value;
using Values = std::vector<Value*>;

/// What all the functions of one program share.
struct Program {
  llvm::Module& module;
  const Plan& plan;
  const CompileOptions& options;
  CodeLayout layout{plan, options.threads};
  std::vector<llvm::Function*> compiled = std::vector<llvm::Function*>(plan.kernels.size());
  std::vector<HostFunction> host_functions;

  llvm::Function* new_kernel(int kernel, std::vector<llvm::MDNode*> alias_tags = {}) const {
    return emit_kernel(
        module, plan.kernels[kernel],
        {kernel, host(options.isa).target.has_fma, options.check_bounds, std::move(alias_tags)});
  }
};

/// Alias tags for the buffers of one loop's own launches. A tag says nothing about those of another
/// loop, since each loop's have a root of their own.
class AliasTags {
 public:
  AliasTags(const Program& program, std::initializer_list<const Block*> blocks) {
    llvm::MDBuilder metadata(program.module.getContext());
    llvm::MDNode* root = metadata.createAnonymousTBAARoot();
    for (const auto& [buffer, group] : group_overlapping_buffers(program.plan, blocks)) {
      llvm::MDNode* type = metadata.createTBAAScalarTypeNode(ir::cat("buffer", group), root);
      tags_.emplace(buffer, metadata.createTBAAStructTagNode(type, type, 0));
    }
  }

  std::vector<llvm::MDNode*> of(const std::vector<Address>& addresses) const {
    return ir::each(addresses, [&](const Address& address) { return tags_.at(address.buffer); });
  }

 private:
  absl::flat_hash_map<int, llvm::MDNode*> tags_;
};

/// A Region's parameters.
enum RegionParameter : std::uint8_t { kFrame, kBegin, kEnd, kWorker };

std::vector<llvm::Type*> region_parameters(llvm::LLVMContext& context) {
  llvm::Type* integer = llvm::Type::getInt64Ty(context);
  return {llvm::PointerType::get(context, 0), integer, integer, integer};
}

/// Stores pointers and i64s in an array on the stack.
Value* make_frame(FunctionBuilder& b, const Values& values) {
  Value* frame = b.stack_slot(llvm::ArrayType::get(b.getInt64Ty(), values.size()));
  for (std::size_t i = 0; i < values.size(); ++i) {
    b.CreateStore(values[i], b.CreateConstGEP1_64(b.getInt64Ty(), frame, i));
  }
  return frame;
}

/// In a Region, reads back what make_frame stored.
Values read_frame(FunctionBuilder& b, const Values& stored) {
  Values values;
  for (std::size_t i = 0; i < stored.size(); ++i) {
    Value* slot = b.CreateConstGEP1_64(b.getInt64Ty(), b.parameter(kFrame), i);
    values.push_back(b.CreateLoad(stored[i]->getType(), slot));
  }
  return values;
}

/// Emits one function of the driver.
class DriverEmitter {
 public:
  /// Starts the entry point.
  explicit DriverEmitter(Program& program)
      : program_(program),
        b_(program.module, kEntrySymbol,
           std::vector<llvm::Type*>(3, llvm::PointerType::get(program.module.getContext(), 0))),
        run_(b_.parameter(0)),
        buffers_(b_.parameter(1)),
        arena_(b_.parameter(2)),
        worker_(b_.getInt64(0)) {
    b_.function()->setLinkage(llvm::Function::ExternalLinkage);
  }

  void emit_block(const Block& block) {
    const std::vector<Steps> pieces = program_.layout.split(block, tags_ != nullptr);
    if (pieces.size() == 1) return emit_steps(block);
    emit_out_of_line(pieces);
  }

  llvm::Function* finish() {
    b_.CreateRet(b_.getInt32(kSuccess));
    if (tags_ == nullptr && !has_loop_) {
      // It makes a few calls, once. This selects LLVM's quick instruction selector.
      b_.function()->addFnAttr(llvm::Attribute::OptimizeNone);
      b_.function()->addFnAttr(llvm::Attribute::NoInline);
    }
    for (llvm::CallInst* call : calls_to_inline_) {
      llvm::Function* kernel = call->getCalledFunction();
      llvm::InlineFunctionInfo info;
      llvm::InlineFunction(*call, info, false, nullptr, /*InsertLifetime=*/false);
      kernel->eraseFromParent();
    }
    return b_.function();
  }

 private:
  /// Starts a Region, whose frame holds `outer.captures()`.
  DriverEmitter(const DriverEmitter& outer, const char* name)
      : program_(outer.program_),
        b_(program_.module, name, region_parameters(program_.module.getContext())),
        worker_(b_.parameter(kWorker)),
        tags_(outer.tags_) {
    b_.in_prologue([&] {
      const Values captured = read_frame(b_, outer.captures());
      run_ = captured[0];
      buffers_ = captured[1];
      arena_ = captured[2];
      counters_ = ir::sublist(captured, 3);
      return nullptr;
    });
  }

  Values captures() const { return ir::join(Values{run_, buffers_, arena_}, counters_); }

  void emit_steps(Steps steps) {
    for (const Step& step : steps) {
      if (step.probe >= 0) {
        b_.call_runtime(kEnterProbeSymbol, b_.getVoidTy(), {run_, index(step.probe), worker_});
      }
      std::visit([&](const auto& action) { emit(action); }, step.action);
      if (step.probe >= 0) b_.call_runtime(kLeaveProbeSymbol, b_.getVoidTy(), {run_, worker_});
    }
  }

  void emit_out_of_line(const std::vector<Steps>& pieces) {
    Value* frame = make_frame(b_, captures());
    for (const Steps piece : pieces) {
      DriverEmitter inner(*this, "piece");
      inner.emit_steps(piece);
      stop_unless_success(
          b_.CreateCall(inner.finish(), {frame, b_.getInt64(0), b_.getInt64(1), worker_}));
    }
  }

  void emit(const Launch& launch) {
    const Kernel& kernel = program_.plan.kernels[launch.kernel];
    WEFT_CHECK(launch.arguments.size() == kernel.may_alias.size());
    if (kernel.tasks == 0) return;
    Values arguments = kernel_arguments(launch);
    const bool inlines = tags_ != nullptr && program_.layout.inlines_in_loops(launch);
    llvm::Function* callee = inlines
                                 ? program_.new_kernel(launch.kernel, tags_->of(launch.arguments))
                                 : shared_kernel(launch.kernel, arguments);
    if (program_.layout.is_parallel(launch.kernel)) {
      return parallel_for(callee, arguments, kernel.tasks, program_.layout.workers(kernel.tasks));
    }
    if (kernel.tasks > 1) arguments.insert(arguments.end(), {index(0), index(kernel.tasks)});
    llvm::CallInst* call = b_.CreateCall(callee, arguments);
    if (inlines) calls_to_inline_.push_back(call);
    if (program_.options.check_bounds) stop_unless_success(call);
  }

  void emit(const Loop& loop) {
    const std::int64_t workers =
        program_.layout.workers(std::min<std::int64_t>(loop.workers, loop.trips));
    if (workers <= 1) return emit_trips(loop.body, index(0), index(loop.trips));
    DriverEmitter inner(*this, "parallel_loop");
    inner.emit_trips(loop.body, inner.b_.parameter(kBegin), inner.b_.parameter(kEnd));
    parallel_for(inner.finish(), captures(), loop.trips, workers);
  }

  void emit_trips(const Block& body, Value* begin, Value* end) {
    const AliasTags tags(program_, {&body});
    const AliasTags* outer_tags = std::exchange(tags_, &tags);
    has_loop_ = true;
    llvm::PHINode* counter = b_.open_loop(begin);
    counters_.push_back(counter);
    emit_block(body);
    counters_.pop_back();
    b_.close_loop(counter, end);
    tags_ = outer_tags;
  }

  void emit(const While& loop) {
    const AliasTags tags(program_, {&loop.test, &loop.body});
    const AliasTags* outer_tags = std::exchange(tags_, &tags);
    has_loop_ = true;
    llvm::BasicBlock* test = b_.new_block();
    llvm::BasicBlock* body = b_.new_block();
    llvm::BasicBlock* after = b_.new_block();
    b_.continue_in(test);
    emit_block(loop.test);
    b_.CreateCondBr(b_.CreateIsNotNull(read(b_.getInt8Ty(), loop.flag)), body, after);
    b_.SetInsertPoint(body);
    emit_block(loop.body);
    b_.CreateBr(test);
    b_.SetInsertPoint(after);
    tags_ = outer_tags;
  }

  void emit(const Branch& branch) {
    WEFT_CHECK(!branch.cases.empty());
    const int last = ir::count(branch.cases) - 1;
    Value* chosen = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax,
                                             read(b_.getInt32Ty(), branch.index), b_.getInt32(0));
    llvm::SwitchInst* jump = b_.CreateSwitch(chosen, b_.new_block(), last);
    llvm::BasicBlock* after = b_.new_block();
    for (int i = 0; i <= last; ++i) {
      b_.SetInsertPoint(i == last ? jump->getDefaultDest() : b_.new_block());
      if (i < last) jump->addCase(b_.getInt32(i), b_.GetInsertBlock());
      emit_block(branch.cases[i]);
      b_.CreateBr(after);
    }
    b_.SetInsertPoint(after);
  }

  void emit(const HostCall& call) {
    Value* function = index(std::ssize(program_.host_functions));
    program_.host_functions.push_back(call.function);
    Value* arguments = make_frame(b_, pointers(call.arguments));
    stop_unless_success(
        b_.call_runtime(kCallHostSymbol, b_.getInt32Ty(),
                        {run_, function, arguments, index(std::ssize(call.arguments))}));
  }

  /// The kernel's one compiled copy: a Region if its tasks run in parallel.
  llvm::Function* shared_kernel(int kernel, const Values& arguments) {
    llvm::Function*& compiled = program_.compiled[kernel];
    if (compiled != nullptr) return compiled;
    compiled = program_.new_kernel(kernel);
    if (!program_.layout.is_parallel(kernel)) return compiled;
    FunctionBuilder b(program_.module, "tasks", region_parameters(b_.getContext()));
    const Values range = {b.parameter(kBegin), b.parameter(kEnd)};
    b.CreateRet(b.CreateCall(compiled, ir::join(read_frame(b, arguments), range)));
    return compiled = b.function();
  }

  Values kernel_arguments(const Launch& launch) {
    Values arguments = pointers(launch.arguments);
    if (!program_.options.check_bounds) return arguments;
    for (const Address& address : launch.arguments) {
      arguments.push_back(offset_in_buffer(address));
      arguments.push_back(index(program_.plan.buffers[address.buffer].bytes));
    }
    return arguments;
  }

  void parallel_for(llvm::Function* region, const Values& captured, std::int64_t count,
                    std::int64_t workers) {
    Value* frame = make_frame(b_, captured);
    stop_unless_success(b_.call_runtime(kParallelForSymbol, b_.getInt32Ty(),
                                        {run_, region, frame, index(count), index(workers)}));
  }

  void stop_unless_success(Value* status) {
    llvm::BasicBlock* stop = b_.new_block();
    llvm::BasicBlock* go_on = b_.new_block();
    b_.CreateCondBr(b_.CreateICmpNE(status, b_.getInt32(kSuccess)), stop, go_on,
                    llvm::MDBuilder(b_.getContext()).createUnlikelyBranchWeights());
    b_.SetInsertPoint(stop);
    b_.CreateRet(status);
    b_.SetInsertPoint(go_on);
  }

  // Addresses.

  Value* index(std::int64_t value) { return b_.getInt64(value); }

  Value* buffer_start(int id) {
    Value*& start = starts_[id];
    if (start == nullptr) start = b_.in_prologue([&] { return locate(program_.plan.buffers[id]); });
    return start;
  }

  Value* locate(const Buffer& buffer) {
    if (buffer.external >= 0) {
      Value* slot = b_.CreateConstGEP1_64(b_.getPtrTy(), buffers_, buffer.external);
      return b_.CreateLoad(b_.getPtrTy(), slot);
    }
    Value* own = b_.CreatePtrAdd(arena_, b_.CreateMul(worker_, index(buffer.worker_stride)));
    return b_.CreatePtrAdd(own, index(buffer.offset));
  }

  Value* offset_in_buffer(const Address& address) {
    Value* offset = index(address.offset);
    for (std::size_t depth = 0; depth < address.strides.size(); ++depth) {
      if (address.strides[depth] == 0) continue;
      WEFT_CHECK(depth < counters_.size());
      offset = b_.CreateAdd(offset, b_.CreateMul(counters_[depth], index(address.strides[depth])));
    }
    return offset;
  }

  Value* pointer(const Address& address) {
    Value* start = buffer_start(address.buffer);
    return b_.CreatePtrAdd(start, offset_in_buffer(address));
  }

  Values pointers(const std::vector<Address>& addresses) {
    return ir::each(addresses, [&](const Address& address) { return pointer(address); });
  }

  Value* read(llvm::Type* type, const Address& address) {
    return b_.CreateLoad(type, pointer(address));
  }

  Program& program_;
  FunctionBuilder b_;
  Value* run_ = nullptr;
  Value* buffers_ = nullptr;
  Value* arena_ = nullptr;
  Value* worker_;
  Values counters_;                  // of the Loops around, outermost first
  const AliasTags* tags_ = nullptr;  // of the innermost loop around, if there is one
  bool has_loop_ = false;
  absl::flat_hash_map<int, Value*> starts_;
  std::vector<llvm::CallInst*> calls_to_inline_;
};

}  // namespace

std::vector<HostFunction> emit_plan(llvm::Module& module, const Plan& plan,
                                    const CompileOptions& options) {
  Program program{module, plan, options};
  DriverEmitter entry(program);
  entry.emit_block(plan.main);
  entry.finish();
  return std::move(program.host_functions);
}

}  // namespace weft::backends::cpu
