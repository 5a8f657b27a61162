// A plan, cut wherever the host has to act, and into pieces small enough for a CUDA graph.
#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "backends/src/plan/plan.h"

namespace weft::backends::cuda {

struct Stage;
using Stages = std::vector<Stage>;

/// Launches and short loops of them: steps that a graph can hold.
struct Stretch {
  std::span<const Step> steps;
  std::int64_t launches = 0;
  /// Every address in the steps is a fixed distance from one of these.
  std::vector<Address> origins;
};

/// A loop of such steps that is too long to be one of them. It is queued in runs of trips.
struct LongLoop {
  Stretch body;
  std::int64_t trips = 0;
  std::int64_t trips_per_run = 0;
};

/// Any other Loop, and a While, a Branch, a LibraryCall or a HostCall. `blocks` are in the order of
/// `blocks_of`.
struct HostStep {
  const Step* step = nullptr;
  std::vector<Stages> blocks;
};

struct Stage {
  std::variant<Stretch, LongLoop, HostStep> action;
};

/// No stretch or run has more than `max_launches`. The stages point into `main`.
Stages cut_into_stages(const Block& main, std::int64_t max_launches);

}  // namespace weft::backends::cuda
