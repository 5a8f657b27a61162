// The while loops that vmap makes of examples that stop at different times.
#pragma once

#include "ir/src/core/graph.h"

namespace weft::backends {

/// Whether the loop runs while any entry of a mask is set, and a step changes nothing in a lane
/// whose entry is clear. Any set of lanes may then run by itself, and stop when it is done.
bool stops_lane_by_lane(const ir::Equation& loop);

}  // namespace weft::backends
