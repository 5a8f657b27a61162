// Letting zeros win takes several instructions for each multiplication, and matters only where the
// plain product is NaN; see Note [Zero wins]. So a CPU first tries a sum with plain products.
#pragma once

#include <vector>

#include "backends/src/lower/flat_nest.h"

namespace weft::backends::cpu {

struct HopefulNest {
  FlatNest nest;              // numbered as the exact one is
  std::vector<int> doubtful;  // the sums that are right unless they are NaN
};

HopefulNest hopeful(const FlatNest& exact);

}  // namespace weft::backends::cpu
