#include "backends/src/cuda/codegen/estimates.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/src/cuda/codegen/mapping.h"
#include "backends/src/machine/machine.h"
#include "backends/src/machine/work.h"
#include "backends/src/plan/steps.h"

namespace weft::backends::cuda {
namespace {

constexpr double kLaunch = kCard.dispatch_time;
constexpr double kRoundTrip = 4 * kLaunch;  // for the host to read a value and go on
constexpr double kBarrier = kLaunch / 25;   // with the trip through memory that it stands for

/// Instructions in a microsecond.
constexpr double kBlockRate = kCard.worker_rate;
constexpr double kThreadRate = kBlockRate / kCard.threads_per_worker;
constexpr double kCardRate = kBlockRate * kCard.workers;

/// What a multiprocessor's registers and first level of cache keep for it, and the bytes that it
/// gets from the second in a microsecond.
constexpr std::int64_t kResidentBytes = 3 * kCard.far_bytes;
constexpr double kBlockBandwidth = 5e4;
/// A multiprocessor holds this many blocks of the smaller sizes.
constexpr double kResidentBlocks = 8 * kCard.workers;

/// The time to compile a kernel grows faster than its size.
constexpr int kMaxNests = kCard.graph_launches;

constexpr int kNodesInNest = 32;
constexpr double kNever = std::numeric_limits<double>::infinity();

Estimate estimate(const FlatNest& nest) {
  const NestWork all = backends::work(nest);
  const double work = all.instructions;
  const std::int64_t threads = parallelism(nest);
  const double one_share = work / static_cast<double>(threads) / kThreadRate;
  const double streaming =
      all.bytes_read > kResidentBytes ? static_cast<double>(all.bytes_read) / kBlockBandwidth : 0;
  return {work / kThreadRate, kBarrier + std::max({work / kBlockRate, one_share, streaming}),
          kLaunch + std::max(work / kCardRate, one_share), 1 + ir::count(nest.nodes) / kNodesInNest,
          threads};
}

void add(Estimate& total, const Estimate& part, double times) {
  total.on_a_thread += times * part.on_a_thread;
  total.on_a_block += times * part.on_a_block;
  total.launched += times * part.launched;
  total.nests += part.nests;
  total.parallelism = std::max(total.parallelism, part.parallelism);
}

double in_waves(std::int64_t tiles, double at_once) {
  return std::ceil(static_cast<double>(tiles) / at_once);
}

}  // namespace

bool Estimate::can_stay_on_device() const { return on_a_block < kNever && nests <= kMaxNests; }

bool suits_threads(const Estimate& tile, std::int64_t tiles) {
  return tile.on_a_thread * in_waves(tiles, kCard.threads()) <
             tile.on_a_block * in_waves(tiles, kResidentBlocks) &&
         tile.parallelism < kWarpThreads;
}

Estimate estimate(const Block& block, const std::vector<FlatNest>& nests) {
  Estimate total;
  bool in_kernel = false;
  for (const Step& step : block) {
    Estimate part = estimate(step, nests);
    const bool light = part.is_light();
    if (light) part.launched = part.on_a_block + (in_kernel ? 0 : kLaunch);
    in_kernel = light;
    add(total, part, 1);
  }
  return total;
}

Estimate estimate(const Step& step, const std::vector<FlatNest>& nests) {
  if (const auto* launch = std::get_if<Launch>(&step.action))
    return estimate(nests[launch->kernel]);
  const std::vector<const Block*> blocks = blocks_of(step);
  if (blocks.empty()) return {kNever, kNever, kLaunch};

  Estimate total;
  if (const auto* loop = std::get_if<Loop>(&step.action)) {
    const Estimate body = estimate(loop->body, nests);
    add(total, body, static_cast<double>(loop->trips));
    if (loop->launches_each_trip) total.on_a_thread = total.on_a_block = kNever;
    if (loop->independent && body.can_stay_on_device()) {
      total.launched = kLaunch + body.on_a_block * in_waves(loop->trips, kResidentBlocks);
    }
    return total;
  }
  const double trips = std::holds_alternative<While>(step.action) ? kAssumedWhileTrips : 1;
  for (const Block* block : blocks) add(total, estimate(*block, nests), trips);
  total.launched += trips * kRoundTrip;
  return total;
}

}  // namespace weft::backends::cuda
