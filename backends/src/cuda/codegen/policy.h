// When the passes pay on a GPU: a tile is for one block of threads, and a region is one kernel.
// The figures follow from the shape of a card. None has been tuned on one.
#pragma once

#include <memory>

#include "backends/src/passes/expand.h"
#include "backends/src/passes/passes.h"

namespace weft::backends::cuda {

// With `eager`, each acts on tiny shapes, for tests.

std::unique_ptr<TilePolicy> tile_policy(bool eager);
FissionLimits fission_limits(bool eager);
SerialLimits serial_limits(bool eager);

}  // namespace weft::backends::cuda
