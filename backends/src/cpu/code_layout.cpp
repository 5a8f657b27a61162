#include "backends/src/cpu/code_layout.h"

#include <algorithm>
#include <utility>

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
  count_launches(plan.main);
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

void CodeLayout::count_launches(const Block& block) {
  for (const Step& step : block) {
    if (const auto* launch = std::get_if<Launch>(&step.action)) {
      ++launches_.at(launch->kernel);
    } else if (const auto* loop = std::get_if<Loop>(&step.action)) {
      count_launches(loop->body);
    } else if (const auto* repeat = std::get_if<While>(&step.action)) {
      count_launches(repeat->test);
      count_launches(repeat->body);
    } else if (const auto* branch = std::get_if<Branch>(&step.action)) {
      for (const Block& body : branch->cases) count_launches(body);
    }
  }
}

std::int64_t CodeLayout::size(const Step& step, bool in_loop) const {
  if (const auto* launch = std::get_if<Launch>(&step.action)) {
    return in_loop && inlines_in_loops(*launch) ? std::ssize(plan_.kernels[launch->kernel].code)
                                                : call_size(launch->arguments);
  }
  if (const auto* loop = std::get_if<Loop>(&step.action)) return kCallSize + size(loop->body, true);
  if (const auto* repeat = std::get_if<While>(&step.action)) {
    return kCallSize + size(repeat->test, true) + size(repeat->body, true);
  }
  if (const auto* branch = std::get_if<Branch>(&step.action)) {
    std::int64_t total = kCallSize;
    for (const Block& body : branch->cases) total += size(body, in_loop);
    return total;
  }
  return call_size(std::get<HostCall>(step.action).arguments);
}

std::int64_t CodeLayout::size(const Block& block, bool in_loop) const {
  std::int64_t total = 0;
  for (const Step& step : block) total += size(step, in_loop);
  return total;
}

}  // namespace weft::backends::cpu
