// The while loops that vmap makes of examples that stop at different times.
#pragma once

#include "backends/src/machine/vocabulary.h"

namespace weft::backends {

/// Whether the loop runs while any entry of a mask is set, and a step changes nothing in a lane
/// whose entry is clear. Any set of lanes may then run by itself, and stop when it is done.
bool stops_lane_by_lane(const Equation& loop);

}  // namespace weft::backends
