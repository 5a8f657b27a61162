#include "backends/src/cpu/code_layout.h"

#include <algorithm>
#include <utility>

#include "backends/src/cpu/routines.h"
#include "backends/src/machine/machine.h"
#include "backends/src/plan/routines.h"
#include "backends/src/plan/steps.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft::backends::cpu {
namespace {

using Kind = Routine::Kind;

// Sizes count kernel instructions. The limits are estimates; none has been tuned.
constexpr std::int64_t kMaxFunctionSize = 2048;
/// If a kernel executes more than this, a call is a negligible part of its work.
constexpr double kMaxInlinedWork = 768;
/// With this much work in each step, unoptimised code between the steps costs about 1%.
constexpr double kMinColdStepWork = 2000;
/// How much code inlining may add by repeating one kernel, unless it is no larger than a call.
constexpr std::int64_t kMaxRepeatedSize = 256;
constexpr std::int64_t kCallSize = kCpu.call_instructions;
/// What LLVM spends on any function, however short.
constexpr std::int64_t kRoutineOverhead = 2 * kCallSize;
/// How much faster it compiles a routine that it does not optimise.
constexpr std::int64_t kColdSpeedup = 8;
/// Setting up and linking a module takes about a tenth as long as compiling this much.
constexpr std::int64_t kMinModuleSize = 400;

std::int64_t call_size(std::size_t arguments) {
  return kCallSize + 2 * static_cast<std::int64_t>(arguments);
}

/// The instructions executed by all its tasks. A loop of unknown length counts once, and what is
/// rare not at all.
double work_of(const Kernel& kernel) {
  std::vector<double> repeats = {static_cast<double>(kernel.tasks)};
  double total = 0;
  for (const Instruction& in : kernel.code) {
    total += repeats.back();
    if (in.opcode == Opcode::kEnd) repeats.pop_back();
    if (in.opcode != Opcode::kLoop && in.opcode != Opcode::kIf) continue;
    const Instruction& trips = kernel.code[in.args[0]];
    const bool counted = in.opcode == Opcode::kLoop && trips.opcode == Opcode::kLiteral;
    const bool rare = in.opcode == Opcode::kIf && in.immediate != 0;
    repeats.push_back(rare ? 0
                           : repeats.back() * (counted ? static_cast<double>(trips.immediate) : 1));
  }
  return total;
}

bool repeats(const Step& step) {
  const auto* loop = std::get_if<Loop>(&step.action);
  return loop != nullptr ? loop->trips > 1 : std::holds_alternative<While>(step.action);
}

bool worth_inlining(const Kernel& kernel, std::int64_t launches) {
  const std::int64_t size = std::ssize(kernel.code);
  return work_of(kernel) <= kMaxInlinedWork &&
         (size <= call_size(kernel.may_alias.size()) || size * (launches - 1) <= kMaxRepeatedSize);
}

std::int64_t size_of(const Module& module) {
  std::int64_t total = 0;
  for (const Routine* routine : module.routines) total += routine->size;
  return total;
}

std::vector<Module> divide(Module whole, int threads) {
  std::int64_t left = size_of(whole);
  const std::int64_t most = threads == 1 ? 1 : threads * kCpu.tasks_per_worker;
  const std::int64_t share = std::max(left / most, kMinModuleSize);
  // The largest come first, so that no thread starts on one when the others are about to finish.
  std::ranges::stable_sort(whole.routines, std::greater{}, &Routine::size);
  std::vector<Module> modules;
  std::int64_t filled = 0;
  for (const Routine* routine : whole.routines) {
    if (modules.empty() || (filled >= share && left >= kMinModuleSize / 2)) {
      modules.push_back({.is_cold = whole.is_cold});
      filled = 0;
    }
    modules.back().routines.push_back(routine);
    filled += routine->size;
    left -= routine->size;
  }
  return modules;
}

}  // namespace

std::string kernel_name(int kernel) { return ir::cat("kernel", kernel); }

CodeLayout::CodeLayout(const Plan& plan, int threads) : plan_(plan), threads_(threads) {
  std::vector<std::int64_t> launches(plan.kernels.size());
  for_each_step(plan.main, [&](const Step& step) {
    if (const auto* launch = std::get_if<Launch>(&step.action)) ++launches.at(launch->kernel);
  });
  for (int k = 0; k < ir::count(plan.kernels); ++k) {
    work_.push_back(work_of(plan.kernels[k]));
    inlines_.push_back(workers(Launch{k}) <= 1 && worth_inlining(plan.kernels[k], launches[k]));
  }
  add({Kind::kEntry, kEntrySymbol, place(plan.main, 0, false), &plan.main});
}

std::vector<Module> CodeLayout::modules(int threads) const {
  Module optimised;
  Module cold{.is_cold = true};
  for (const Routine& routine : routines_) {
    (routine.is_cold() ? cold : optimised).routines.push_back(&routine);
  }
  if (size_of(cold) < kMinModuleSize) {
    return divide({ir::join(optimised.routines, cold.routines)}, threads);
  }
  return ir::join(divide(optimised, threads), divide(cold, threads));
}

std::int64_t CodeLayout::workers(const Loop& loop) const {
  return std::min<std::int64_t>({loop.workers, loop.trips, threads_});
}

std::int64_t CodeLayout::workers(const Launch& launch) const {
  return std::min<std::int64_t>(plan_.kernels[launch.kernel].tasks, threads_);
}

std::vector<std::string> CodeLayout::pieces_of(const Block& block) const {
  const auto found = pieces_.find(&block);
  return found == pieces_.end() ? std::vector<std::string>{} : found->second;
}

const std::string* CodeLayout::hot_region_of(const Step& step) const {
  const auto found = hot_regions_.find(&step);
  return found == hot_regions_.end() ? nullptr : &found->second;
}

std::string CodeLayout::region_of(const Launch& launch) const {
  return ir::cat("tasks", launch.arguments.size());
}

double CodeLayout::work(const Step& step) const {
  if (const auto* launch = std::get_if<Launch>(&step.action)) return work_[launch->kernel];
  const auto* loop = std::get_if<Loop>(&step.action);
  return trip_work(step) * (loop != nullptr ? static_cast<double>(loop->trips) : 1);
}

double CodeLayout::trip_work(const Step& step) const {
  double total = 0;
  for (const Block* block : blocks_of(step)) {
    for (const Step& inner : *block) total += work(inner);
  }
  return total;
}

bool CodeLayout::is_hot_loop(const Step& step) const {
  double steps = 0;
  for (const Block* block : blocks_of(step)) steps += static_cast<double>(block->size());
  return repeats(step) && trip_work(step) < kMinColdStepWork * steps;
}

std::int64_t CodeLayout::place(const Block& block, int depth, bool is_hot) {
  std::vector<Routine> pieces;
  for (const Step& step : block) {
    const std::int64_t size = place(step, depth, is_hot);
    if (pieces.empty() || pieces.back().size + size > kMaxFunctionSize) {
      pieces.push_back({.kind = Kind::kPiece,
                        .steps = {&step, 0},
                        .depth = depth,
                        .crowd = crowd_,
                        .is_hot = is_hot});
    }
    Routine& piece = pieces.back();
    piece.steps = {piece.steps.data(), &step + 1};
    piece.size += size;
  }
  if (pieces.size() <= 1) return pieces.empty() ? 0 : pieces[0].size;
  for (Routine& piece : pieces) {
    piece.name = pieces_[&block].emplace_back(ir::cat("piece", routines_.size()));
    add(std::move(piece));
  }
  return kCallSize * std::ssize(pieces);
}

std::int64_t CodeLayout::place(const Step& step, int depth, bool is_hot) {
  if (const auto* launch = std::get_if<Launch>(&step.action)) return place(*launch, is_hot);
  const auto place_call = [&](const void* call, HostFunction function) {
    host_numbers_.emplace(call, ir::count(host_functions_));
    host_functions_.push_back(std::move(function));
    return call_size(addresses_of(step).size());
  };
  if (const auto* call = std::get_if<HostCall>(&step.action))
    return place_call(call, call->function);
  if (const auto* call = std::get_if<LibraryCall>(&step.action))
    return call->name == kStopIf ? kCallSize : place_call(call, routine_for(*call));
  const auto* loop = std::get_if<Loop>(&step.action);
  Routine own{.size = kCallSize, .depth = depth, .is_hot = is_hot || is_hot_loop(step)};
  own.crowd = crowd_ * workers_of(step);
  const int outer_crowd = std::exchange(crowd_, own.crowd);
  for (const Block* block : blocks_of(step)) {
    own.size += place(*block, depth + (loop != nullptr ? 1 : 0), own.is_hot);
  }
  crowd_ = outer_crowd;
  if (loop != nullptr && (workers(*loop) > 1 || !loop->behind.empty())) {
    own.kind = Kind::kParallelLoop;
    own.name = loop_regions_[loop] = ir::cat("parallel_loop", routines_.size());
    own.steps = {&step, 1};
    if (!loop->behind.empty()) ++own.depth;
  } else if (own.is_hot && !is_hot) {
    own.kind = Kind::kHotLoop;
    own.name = hot_regions_[&step] = ir::cat("hot_loop", routines_.size());
    own.steps = {&step, 1};
  } else {
    return own.size;
  }
  add(std::move(own));
  return call_size(depth);
}

std::int64_t CodeLayout::place(const Launch& launch, bool is_hot) {
  const int k = launch.kernel;
  const std::int64_t size = std::ssize(plan_.kernels[k].code);
  if (is_hot && inlines_[k]) return size;
  add({.kind = Kind::kKernel, .name = kernel_name(k), .size = size, .kernel = k});
  if (workers(launch) > 1) add({.kind = Kind::kTasks, .name = region_of(launch), .kernel = k});
  return call_size(launch.arguments.size());
}

/// Unless there is one of that name.
void CodeLayout::add(Routine routine) {
  if (routine.is_cold()) routine.size /= kColdSpeedup;
  routine.size += kRoutineOverhead;
  if (names_.insert(routine.name).second) routines_.push_back(std::move(routine));
}

}  // namespace weft::backends::cpu
