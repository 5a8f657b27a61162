// How long the steps of a plan would take inside one kernel, and as launches.
#pragma once

#include <cstdint>
#include <vector>

#include "backends/src/lower/nest_plan.h"

namespace weft::backends::cuda {

/// Times are in microseconds, and only ever compared with each other.
struct Estimate {
  double on_a_thread = 0;
  double on_a_block = 0;         // infinite, as is the one above, if it calls the host or a library
  double launched = 0;           // driven by the host, with the steps inside it run the best way
  int nests = 0;                 // a long one counts as several, as it takes as long to compile
  std::int64_t parallelism = 1;  // of the widest nest

  bool can_stay_on_device() const;
  /// Whether it should run inside a kernel of one block, along with such steps around it.
  bool is_light() const { return can_stay_on_device() && on_a_block <= launched; }
};

Estimate estimate(const Step& step, const std::vector<FlatNest>& nests);
Estimate estimate(const Block& block, const std::vector<FlatNest>& nests);

/// Whether `tiles` independent runs of `tile` are better given a thread each than a block each.
bool suits_threads(const Estimate& tile, std::int64_t tiles);

}  // namespace weft::backends::cuda
