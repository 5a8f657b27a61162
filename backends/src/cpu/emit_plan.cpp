// The driver: native code for a plan's loops, branches and launches.
//
// A scan whose step is a few scalar operations should cost a few cycles a step. So small kernels
// inside loops are inlined, and their accesses are tagged with the buffers they belong to. LLVM can
// then forward one kernel's stores to the next one's loads, and keep carries in registers although
// the plan puts them in memory. Every other kernel is compiled once and called.
//
// Only such hot loops repay optimisation. The rest of the driver is cold: it is most of a deep
// model's code, and takes none of its time, so LLVM translates it in the quickest way it has.
//
// Three kinds of code are moved out of line, into a Region that finds the driver's variables in a
// frame: a hot loop in cold code, the body of a parallel loop, and the pieces of a long block,
// since LLVM's time grows faster than the size of a function.
#include "backends/src/cpu/emit_plan.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <optional>
#include <utility>

#include "backends/src/cpu/emit_kernel.h"
#include "backends/src/cpu/function_builder.h"
#include "backends/src/cpu/overlap.h"
#include "backends/src/plan/routines.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft::backends::cpu {
namespace {

using llvm::Value;
using Values = std::vector<Value*>;

/// What all the functions of one module share.
struct Program {
  llvm::Module& module;
  const Plan& plan;
  const CodeLayout& layout;
  const Machine& machine;
  const CompileOptions& options;

  llvm::Function* new_kernel(int kernel, const std::string& name,
                             std::vector<llvm::MDNode*> alias_tags = {}) const {
    return emit_kernel(
        module, plan.kernels[kernel],
        {name, kernel, machine.has_fma, options.check_bounds, std::move(alias_tags)});
  }

  llvm::FunctionType* type_of_kernel(int kernel) const {
    return kernel_type(module.getContext(), plan.kernels[kernel], options.check_bounds);
  }
};

/// Alias tags for the buffers of one loop's own launches. A tag says nothing about those of another
/// loop, since each loop's have a root of their own.
class AliasTags {
 public:
  AliasTags(const Program& program, std::initializer_list<Steps> blocks) {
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

llvm::FunctionType* region_type(llvm::LLVMContext& context) {
  llvm::Type* integer = llvm::Type::getInt64Ty(context);
  return status_function(context, {llvm::PointerType::get(context, 0), integer, integer, integer});
}

llvm::FunctionType* entry_type(llvm::LLVMContext& context) {
  llvm::Type* pointer = llvm::PointerType::get(context, 0);
  return status_function(context, {pointer, pointer, pointer});
}

/// Stores pointers and i64s in an array on the stack.
Value* make_frame(FunctionBuilder& b, const Values& values) {
  Value* frame = b.stack_slot(llvm::ArrayType::get(b.getInt64Ty(), values.size()));
  for (std::size_t i = 0; i < values.size(); ++i) {
    b.CreateStore(values[i], b.CreateConstGEP1_64(b.getInt64Ty(), frame, i));
  }
  return frame;
}

/// In a Region, reads back one of the values that make_frame stored.
Value* read_frame(FunctionBuilder& b, llvm::Type* type, std::size_t position) {
  return b.CreateLoad(type, b.CreateConstGEP1_64(b.getInt64Ty(), b.parameter(kFrame), position));
}

/// The frame holds a kernel's address, and then its arguments but for the range of tasks.
void emit_tasks(const Program& program, const Routine& routine) {
  FunctionBuilder b(program.module, routine.name, region_type(program.module.getContext()));
  llvm::FunctionType* type = program.type_of_kernel(routine.kernel);
  Values arguments;
  for (llvm::Type* parameter : type->params().drop_back(2)) {
    arguments.push_back(read_frame(b, parameter, 1 + arguments.size()));
  }
  arguments.insert(arguments.end(), {b.parameter(kBegin), b.parameter(kEnd)});
  b.CreateRet(b.CreateCall(type, read_frame(b, b.getPtrTy(), 0), arguments));
}

/// Emits one function of the driver.
class DriverEmitter {
 public:
  DriverEmitter(const Program& program, const Routine& routine)
      : program_(program),
        routine_(routine),
        b_(program.module, routine.name,
           (routine.kind == Routine::Kind::kEntry ? entry_type
                                                  : region_type)(program.module.getContext())) {}

  void emit_entry() {
    run_ = b_.parameter(0);
    buffers_ = b_.parameter(1);
    arena_ = b_.parameter(2);
    worker_ = index(0);
    emit_block(*routine_.block);
    finish();
  }

  void emit_parallel_loop() {
    read_captures();
    const auto& loop = std::get<Loop>(routine_.steps.front().action);
    if (loop.behind.empty()) {
      emit_trips(loop.body, b_.parameter(kBegin), b_.parameter(kEnd));
    } else {
      emit_stages(loop);
    }
    finish();
  }

  void emit_hot_loop() {
    read_captures();
    emit_action(routine_.steps.front());
    finish();
  }

  void emit_piece() {
    read_captures();
    std::optional<AliasTags> tags;
    if (routine_.is_hot) tags_ = &tags.emplace(AliasTags(program_, {routine_.steps}));
    emit_steps(routine_.steps);
    finish();
  }

 private:
  /// What a Region finds in its frame.
  Values captures() const { return ir::join(Values{run_, buffers_, arena_}, counters_); }

  void read_captures() {
    worker_ = b_.parameter(kWorker);
    b_.in_prologue([&] {
      std::size_t position = 0;
      for (Value** pointer : {&run_, &buffers_, &arena_}) {
        *pointer = read_frame(b_, b_.getPtrTy(), position++);
      }
      counters_.resize(routine_.depth);
      for (Value*& counter : counters_) counter = read_frame(b_, b_.getInt64Ty(), position++);
      return nullptr;
    });
  }

  void finish() {
    b_.CreateRet(b_.getInt32(kSuccess));
    if (!routine_.is_hot) {
      b_.function()->addFnAttr(llvm::Attribute::OptimizeNone);
      b_.function()->addFnAttr(llvm::Attribute::NoInline);
    }
    for (llvm::CallInst* call : calls_to_inline_) {
      llvm::Function* kernel = call->getCalledFunction();
      llvm::InlineFunctionInfo info;
      llvm::InlineFunction(*call, info, false, nullptr, /*InsertLifetime=*/false);
      kernel->eraseFromParent();
    }
  }

  void emit_block(const Block& block) {
    const std::vector<std::string> pieces = program_.layout.pieces_of(block);
    if (pieces.empty()) return emit_steps(block);
    for (const std::string& piece : pieces) call_region(piece);
  }

  void call_region(const std::string& name) {
    Value* frame = make_frame(b_, captures());
    stop_unless_success(b_.CreateCall(region(name), {frame, index(0), index(1), worker_}));
  }

  void emit_action(const Step& step) {
    std::visit([&](const auto& action) { emit(action); }, step.action);
  }

  void emit_steps(Steps steps) {
    for (const Step& step : steps) {
      if (step.probe >= 0) {
        b_.call_runtime(kEnterProbeSymbol, b_.getVoidTy(), {run_, index(step.probe), worker_});
      }
      if (const std::string* hot_loop = program_.layout.hot_region_of(step)) {
        call_region(*hot_loop);
      } else {
        emit_action(step);
      }
      if (step.probe >= 0) b_.call_runtime(kLeaveProbeSymbol, b_.getVoidTy(), {run_, worker_});
    }
  }

  void emit(const Launch& launch) {
    const Kernel& kernel = program_.plan.kernels[launch.kernel];
    WEFT_CHECK(launch.arguments.size() == kernel.may_alias.size());
    if (kernel.tasks == 0) return;
    Values arguments = kernel_arguments(launch);
    const bool inlines = routine_.is_hot && program_.layout.inlines_when_hot(launch);
    llvm::Function* callee =
        inlines ? program_.new_kernel(launch.kernel, /*name=*/"", tags_->of(launch.arguments))
                : declare(program_.module, kernel_name(launch.kernel),
                          program_.type_of_kernel(launch.kernel));
    if (const std::int64_t workers = program_.layout.workers(launch); workers > 1) {
      return parallel_for(program_.layout.region_of(launch), ir::join(Values{callee}, arguments),
                          kernel.tasks, workers);
    }
    if (kernel.tasks > 1) arguments.insert(arguments.end(), {index(0), index(kernel.tasks)});
    llvm::CallInst* call = b_.CreateCall(callee, arguments);
    if (inlines) calls_to_inline_.push_back(call);
    if (program_.options.check_bounds) stop_unless_success(call);
  }

  void emit(const Loop& loop) {
    const std::int64_t workers = program_.layout.workers(loop);
    if (!loop.behind.empty()) {
      counters_.push_back(b_.open_loop(index(0)));
      parallel_for(program_.layout.region_of(loop), captures(), 2, workers);
      b_.close_loop(llvm::cast<llvm::PHINode>(counters_.back()), index(loop.trips + 1));
      return counters_.pop_back();
    }
    if (workers <= 1) return emit_trips(loop.body, index(0), index(loop.trips));
    parallel_for(program_.layout.region_of(loop), captures(), loop.trips, workers);
  }

  void emit_trips(const Block& body, Value* begin, Value* end) {
    const AliasTags tags(program_, {body});
    const AliasTags* outer_tags = std::exchange(tags_, &tags);
    llvm::PHINode* counter = b_.open_loop(begin);
    counters_.push_back(counter);
    emit_block(body);
    counters_.pop_back();
    b_.close_loop(counter, end);
    tags_ = outer_tags;
  }

  /// Of one round, whose number is the last counter. Stage 1 is at the trip before.
  void emit_stages(const Loop& loop) {
    const AliasTags tags(program_, {loop.body, loop.behind});
    tags_ = &tags;
    llvm::PHINode* stage = b_.open_loop(b_.parameter(kBegin));
    counters_.back() = b_.CreateSub(counters_.back(), stage);
    Value* is_due = b_.CreateICmpULT(counters_.back(), index(loop.trips));
    llvm::SwitchInst* jump =
        b_.CreateSwitch(b_.CreateSelect(is_due, stage, index(-1)), b_.new_block());
    for (const int number : {0, 1}) {
      b_.SetInsertPoint(b_.new_block());
      jump->addCase(b_.getInt64(number), b_.GetInsertBlock());
      emit_block(number == 0 ? loop.body : loop.behind);
      b_.CreateBr(jump->getDefaultDest());
    }
    b_.SetInsertPoint(jump->getDefaultDest());
    b_.close_loop(stage, b_.parameter(kEnd));
    tags_ = nullptr;
  }

  void emit(const While& loop) {
    const AliasTags tags(program_, {loop.test, loop.body});
    const AliasTags* outer_tags = std::exchange(tags_, &tags);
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

  void emit(const HostCall& call) { emit_call(&call, call.arguments); }
  void emit(const LibraryCall& call) {
    if (call.name != kStopIf) return emit_call(&call, ir::join(call.reads, call.writes));
    stop_unless_success(b_.CreateSelect(b_.CreateIsNotNull(read(b_.getInt8Ty(), call.reads[0])),
                                        b_.getInt32(call.attributes[0]), b_.getInt32(kSuccess)));
  }

  void emit_call(const void* call, const std::vector<Address>& addresses) {
    Value* function = index(program_.layout.number_of(call));
    Value* arguments = make_frame(b_, pointers(addresses));
    stop_unless_success(b_.call_runtime(kCallHostSymbol, b_.getInt32Ty(),
                                        {run_, function, arguments, index(std::ssize(addresses))}));
  }

  llvm::Function* region(const std::string& name) {
    return declare(program_.module, name, region_type(b_.getContext()));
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

  void parallel_for(const std::string& name, const Values& captured, std::int64_t count,
                    std::int64_t workers) {
    Value* frame = make_frame(b_, captured);
    stop_unless_success(b_.call_runtime(
        kParallelForSymbol, b_.getInt32Ty(),
        {run_, region(name), frame, index(count), index(workers), worker_, index(routine_.crowd)}));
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
    // Values that live long are slow to allocate registers for.
    if (!routine_.is_hot) return locate(program_.plan.buffers[id]);
    Value*& start = starts_[id];
    if (start == nullptr) start = b_.in_prologue([&] { return locate(program_.plan.buffers[id]); });
    return start;
  }

  Value* locate(const Buffer& buffer) {
    if (buffer.external >= 0) {
      Value* slot = b_.CreateConstGEP1_64(b_.getPtrTy(), buffers_, buffer.external);
      return b_.CreateLoad(b_.getPtrTy(), slot);
    }
    Value* own = arena_;
    Value* digits = worker_;
    for (const auto& [workers, stride] : buffer.copies) {
      own =
          b_.CreatePtrAdd(own, b_.CreateMul(b_.CreateURem(digits, index(workers)), index(stride)));
      digits = b_.CreateUDiv(digits, index(workers));
    }
    return b_.CreatePtrAdd(own, index(buffer.offset));
  }

  Value* offset_in_buffer(const Address& address) {
    Value* offset = index(address.offset);
    if (const Buffer& buffer = program_.plan.buffers[address.buffer]; buffer.alternates >= 0) {
      Value* is_odd = b_.CreateAnd(counters_.at(buffer.alternates), 1);
      offset = b_.CreateAdd(offset, b_.CreateMul(is_odd, index(buffer.bytes / 2)));
    }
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

  const Program& program_;
  const Routine& routine_;
  FunctionBuilder b_;
  Value* run_ = nullptr;
  Value* buffers_ = nullptr;
  Value* arena_ = nullptr;
  Value* worker_ = nullptr;          // see parallel_for
  Values counters_;                  // of the Loops around, outermost first
  const AliasTags* tags_ = nullptr;  // of the innermost loop around, if there is one
  absl::flat_hash_map<int, Value*> starts_;
  std::vector<llvm::CallInst*> calls_to_inline_;
};

}  // namespace

void emit_routine(llvm::Module& module, const Routine& routine, const Plan& plan,
                  const CodeLayout& layout, const Machine& machine, const CompileOptions& options) {
  const Program program{module, plan, layout, machine, options};
  switch (routine.kind) {
    case Routine::Kind::kEntry: return DriverEmitter(program, routine).emit_entry();
    case Routine::Kind::kParallelLoop: return DriverEmitter(program, routine).emit_parallel_loop();
    case Routine::Kind::kHotLoop: return DriverEmitter(program, routine).emit_hot_loop();
    case Routine::Kind::kPiece: return DriverEmitter(program, routine).emit_piece();
    case Routine::Kind::kKernel: program.new_kernel(routine.kernel, routine.name); return;
    case Routine::Kind::kTasks: return emit_tasks(program, routine);
  }
}

}  // namespace weft::backends::cpu
