// What the shared lowering hands to a target.
#pragma once

#include <map>
#include <vector>

#include "backends/src/lower/flat_nest.h"
#include "backends/src/plan/plan.h"

namespace weft::backends {

/// A plan with no kernels yet: each Launch has the number of its nest, and no buffer has its place.
struct NestPlan {
  Plan plan;
  std::vector<FlatNest> nests;

  /// A buffer whose element i is i times `step`, and which a loop reads a trip at a time.
  struct Counter {
    DType dtype;
    std::int64_t step;
  };
  std::map<int, Counter> counters;
};

}  // namespace weft::backends
