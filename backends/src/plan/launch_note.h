// What a person wants to know of a launch.
#pragma once

#include <weft/error.h>

#include <cstdint>
#include <string>
#include <vector>

#include "backends/src/plan/plan.h"

namespace weft::backends {

/// An element that is read many times counts once, unless its address is computed.
struct Traffic {
  std::int64_t read = 0, written = 0;
};

/// The work and the traffic of one run of a nest.
struct NestWork {
  std::int64_t bytes_read = 0;  // this and the next are the sums of its pointers' Traffic
  std::int64_t bytes_written = 0;
  /// Each elementwise op is one for each element, however long it takes. A product's term is two.
  std::int64_t operations = 0;
  double instructions = 0;  // if each point were computed by itself
};

struct LaunchNote {
  std::string summary;          // such as "f32[8,64] dot[50] add tanh"
  std::vector<Location> lines;  // of the ops fused into it; a plain copy has none
  NestWork work;
  Block inside;  // on a GPU, the steps that one kernel runs, if it is more than a nest
};

}  // namespace weft::backends
