#include "backends/src/cpu/code_layout.h"

#include <algorithm>
#include <utility>

#include "backends/src/lower/steps.h"
#include "ir/src/diagnostics.h"
#include "ir/src/lists.h"

namespace weft::backends::cpu {
namespace {

using Kind = Routine::Kind;

// Sizes count kernel instructions. The limits are estimates; none has been tuned.
constexpr std::int64_t kMaxFunctionSize = 2048;
/// If a kernel executes more than this, a call is a negligible part of its work.
constexpr double kMaxInlinedWork = 768;
/// How much code inlining may add by repeating one kernel, unless it is no larger than a call.
constexpr std::int64_t kMaxRepeatedSize = 256;
constexpr std::int64_t kCallSize = 16;
/// What LLVM spends on any function, however short.
constexpr std::int64_t kRoutineOverhead = 32;
/// Setting up and linking a module takes about a tenth as long as compiling this much.
constexpr std::int64_t kMinModuleSize = 400;
/// Sizes foretell time poorly, so threads take their modules as they become free.
constexpr std::int64_t kModulesPerThread = 4;

std::int64_t call_size(std::size_t arguments) {
  return kCallSize + 2 * static_cast<std::int64_t>(arguments);
}

/// The instructions executed by all its tasks. A loop of unknown length counts once.
double work_of(const Kernel& kernel) {
  std::vector<double> repeats = {static_cast<double>(kernel.tasks)};
  double total = 0;
  for (const Instruction& in : kernel.code) {
    total += repeats.back();
    if (in.opcode == Opcode::kEnd) repeats.pop_back();
    if (in.opcode != Opcode::kLoop && in.opcode != Opcode::kIf) continue;
    const Instruction& trips = kernel.code[in.args[0]];
    const bool counted = in.opcode == Opcode::kLoop && trips.opcode == Opcode::kLiteral;
    repeats.push_back(repeats.back() * (counted ? static_cast<double>(trips.immediate) : 1));
  }
  return total;
}

bool worth_inlining(const Kernel& kernel, std::int64_t launches) {
  const std::int64_t size = std::ssize(kernel.code);
  return work_of(kernel) <= kMaxInlinedWork &&
         (size <= call_size(kernel.may_alias.size()) || size * (launches - 1) <= kMaxRepeatedSize);
}

}  // namespace

std::string kernel_name(int kernel) { return ir::cat("kernel", kernel); }

CodeLayout::CodeLayout(const Plan& plan, int threads) : plan_(plan), threads_(threads) {
  std::vector<std::int64_t> launches(plan.kernels.size());
  for_each_step(plan.main, [&](const Step& step) {
    if (const auto* launch = std::get_if<Launch>(&step.action)) ++launches.at(launch->kernel);
  });
  for (int k = 0; k < ir::count(plan.kernels); ++k) {
    inlines_.push_back(workers(Launch{k}) <= 1 && worth_inlining(plan.kernels[k], launches[k]));
  }
  add({Kind::kEntry, kEntrySymbol, place(plan.main, 0, false), &plan.main});
}

Module CodeLayout::all_routines() const {
  return ir::each(routines_, [](const Routine& routine) { return &routine; });
}

std::vector<Module> CodeLayout::modules() const {
  Module routines = all_routines();
  std::int64_t total = 0;
  for (const Routine* routine : routines) total += routine->size;
  const std::int64_t most = threads_ == 1 ? 1 : threads_ * kModulesPerThread;
  const std::int64_t share = std::max(total / most, kMinModuleSize);

  // The largest come first, so that no thread starts on one when the others are about to finish.
  std::ranges::stable_sort(routines, std::greater{}, &Routine::size);
  std::vector<Module> modules(1);
  std::int64_t filled = 0;
  for (const Routine* routine : routines) {
    if (filled >= share && total >= kMinModuleSize / 2) {
      modules.emplace_back();
      filled = 0;
    }
    modules.back().push_back(routine);
    filled += routine->size;
    total -= routine->size;
  }
  return modules;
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

std::string CodeLayout::region_of(const Launch& launch) const {
  return ir::cat("tasks", launch.arguments.size());
}

std::int64_t CodeLayout::place(const Block& block, int depth, bool in_loop) {
  std::vector<Routine> pieces;
  for (const Step& step : block) {
    const std::int64_t size = place(step, depth, in_loop);
    if (pieces.empty() || pieces.back().size + size > kMaxFunctionSize) {
      pieces.push_back(
          {.kind = Kind::kPiece, .steps = {&step, 0}, .depth = depth, .in_loop = in_loop});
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

std::int64_t CodeLayout::place(const Step& step, int depth, bool in_loop) {
  if (const auto* launch = std::get_if<Launch>(&step.action)) return place(*launch, in_loop);
  if (const auto* call = std::get_if<HostCall>(&step.action)) {
    host_numbers_.emplace(call, ir::count(host_functions_));
    host_functions_.push_back(call->function);
    return call_size(call->arguments.size());
  }
  const auto* loop = std::get_if<Loop>(&step.action);
  const bool repeats = loop != nullptr || std::holds_alternative<While>(step.action);
  std::int64_t size = kCallSize;
  for (const Block* block : blocks_of(step)) {
    size += place(*block, depth + (loop != nullptr ? 1 : 0), in_loop || repeats);
  }
  if (loop == nullptr || workers(*loop) <= 1) return size;
  const std::string name = loop_regions_[loop] = ir::cat("parallel_loop", routines_.size());
  add({.kind = Kind::kParallelLoop,
       .name = name,
       .size = size,
       .block = &loop->body,
       .depth = depth});
  return call_size(depth);
}

std::int64_t CodeLayout::place(const Launch& launch, bool in_loop) {
  const int k = launch.kernel;
  const std::int64_t size = std::ssize(plan_.kernels[k].code);
  if (in_loop && inlines_[k]) return size;
  add({.kind = Kind::kKernel, .name = kernel_name(k), .size = size, .kernel = k});
  if (workers(launch) > 1) add({.kind = Kind::kTasks, .name = region_of(launch), .kernel = k});
  return call_size(launch.arguments.size());
}

/// Unless there is one of that name.
void CodeLayout::add(Routine routine) {
  routine.size += kRoutineOverhead;
  if (names_.insert(routine.name).second) routines_.push_back(std::move(routine));
}

}  // namespace weft::backends::cpu
