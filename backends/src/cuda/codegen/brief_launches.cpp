#include "backends/src/cuda/codegen/brief_launches.h"

#include <algorithm>
#include <utility>

#include "backends/src/cuda/codegen/estimates.h"
#include "backends/src/passes/chunks.h"
#include "backends/src/plan/steps.h"

namespace weft::backends::cuda {
namespace {

/// In microseconds. It is a twentieth of the shortest watchdog, since an estimate is rough.
constexpr double kLongestLaunch = 1e5;

void change_addresses(Block& block, absl::FunctionRef<void(Address&)> change) {
  for (Step& step : block) {
    if (auto* launch = std::get_if<Launch>(&step.action))
      std::ranges::for_each(launch->arguments, change);
    if (auto* loop = std::get_if<While>(&step.action)) change(loop->flag);
    if (auto* branch = std::get_if<Branch>(&step.action)) change(branch->index);
    for (Block* inner : blocks_of(step)) change_addresses(*inner, change);
  }
}

/// `count` launches of `length` trips each, from trip `first` of a loop at `depth`.
Step pieces_of(Step step, int depth, std::int64_t first, std::int64_t count, std::int64_t length) {
  Loop& loop = std::get<Loop>(step.action);
  loop.trips = length;
  change_addresses(loop.body, [&](Address& address) {
    if (ir::count(address.strides) <= depth) return;
    const std::int64_t stride = address.strides[depth];
    address.offset += first * stride;
    address.strides.insert(address.strides.begin() + depth, length * stride);
  });
  const Location where = step.where;
  return {Loop{.trips = count, .body = {std::move(step)}, .launches_each_trip = true}, where};
}

Block cut(Block block, int depth, const std::vector<FlatNest>& nests) {
  Block result;
  for (Step& step : block) {
    const auto* loop = std::get_if<Loop>(&step.action);
    for (Block* inner : blocks_of(step))
      *inner = cut(std::move(*inner), depth + (loop != nullptr ? 1 : 0), nests);
    const Estimate time =
        loop != nullptr && !loop->independent ? estimate(step, nests) : Estimate();
    if (loop == nullptr || !time.can_stay_on_device() || time.on_a_block <= kLongestLaunch) {
      result.push_back(std::move(step));
      continue;
    }
    const std::int64_t trips = loop->trips;
    const auto most =
        static_cast<std::int64_t>(static_cast<double>(trips) * kLongestLaunch / time.on_a_block);
    const std::int64_t length = even_chunk(trips, std::max<std::int64_t>(most, 1));
    result.push_back(pieces_of(step, depth, 0, trips / length, length));
    if (const std::int64_t rest = trips % length; rest > 0)
      result.push_back(pieces_of(step, depth, trips - rest, 1, rest));
  }
  return result;
}

}  // namespace

void keep_launches_brief(NestPlan& nests) {
  nests.plan.main = cut(std::move(nests.plan.main), 0, nests.nests);
}

}  // namespace weft::backends::cuda
