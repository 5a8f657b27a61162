// When tiling and fission pay on a CPU: tiles are for caches and for threads.
#pragma once

#include <memory>

#include "backends/src/machine/machine.h"
#include "backends/src/passes/passes.h"

namespace weft::backends::cpu {

/// An `eager` one acts on tiny shapes, for tests.
std::unique_ptr<TilePolicy> tile_policy(const Machine& machine, bool eager);

FissionLimits fission_limits(const Machine& machine);

}  // namespace weft::backends::cpu
