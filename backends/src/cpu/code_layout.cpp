#include "backends/src/cpu/code_layout.h"

#include <algorithm>
#include <utility>

#include "backends/src/lower/steps.h"

namespace weft::backends::cpu {
namespace {

// Sizes count kernel instructions. The limits are estimates; none has been tuned.
constexpr std::int64_t kMaxFunctionSize = 2048;
/// Above this a call is a negligible part of the work.
constexpr std::int64_t kMaxInlinedSize = 768;
/// How much code inlining may add by repeating one kernel, unless it is no larger than a call.
constexpr std::int64_t kMaxRepeatedSize = 256;
constexpr std::int64_t kCallSize = 16;

std::int64_t call_size(const std::vector<Address>& arguments) {
  return kCallSize + 2 * std::ssize(arguments);
}

}  // namespace

CodeLayout::CodeLayout(const Plan& plan, int threads)
    : plan_(plan), threads_(threads), launches_(plan.kernels.size()) {
  for_each_step(plan.main, [&](const Step& step) {
    if (const auto* launch = std::get_if<Launch>(&step.action)) ++launches_.at(launch->kernel);
  });
}

std::int64_t CodeLayout::workers(std::int64_t wanted) const {
  return std::min<std::int64_t>(wanted, threads_);
}

bool CodeLayout::is_parallel(int kernel) const { return workers(plan_.kernels[kernel].tasks) > 1; }

bool CodeLayout::inlines_in_loops(const Launch& launch) const {
  const std::int64_t size = std::ssize(plan_.kernels[launch.kernel].code);
  if (is_parallel(launch.kernel) || size > kMaxInlinedSize) return false;
  return size <= call_size(launch.arguments) ||
         size * (launches_[launch.kernel] - 1) <= kMaxRepeatedSize;
}

std::vector<Steps> CodeLayout::split(const Block& block, bool in_loop) const {
  std::vector<Steps> pieces;
  auto begin = block.begin();
  std::int64_t total = 0;
  for (auto step = begin; step != block.end(); ++step) {
    const std::int64_t added = size(*step, in_loop);
    if (total + added > kMaxFunctionSize && step != begin) {
      pieces.emplace_back(std::exchange(begin, step), step);
      total = 0;
    }
    total += added;
  }
  pieces.emplace_back(begin, block.end());
  return pieces;
}

std::int64_t CodeLayout::size(const Step& step, bool in_loop) const {
  const auto* launch = std::get_if<Launch>(&step.action);
  if (launch != nullptr && in_loop && inlines_in_loops(*launch)) {
    return std::ssize(plan_.kernels[launch->kernel].code);
  }
  const bool repeats =
      std::holds_alternative<Loop>(step.action) || std::holds_alternative<While>(step.action);
  std::int64_t total = call_size(addresses_of(step));
  for (const Block* block : blocks_of(step)) {
    for (const Step& inner : *block) total += size(inner, in_loop || repeats);
  }
  return total;
}

}  // namespace weft::backends::cpu
