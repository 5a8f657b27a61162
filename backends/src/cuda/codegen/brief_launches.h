// A card that drives a display has a watchdog, which kills any kernel that runs for a few seconds.
#pragma once

#include "backends/src/lower/nest_plan.h"

namespace weft::backends::cuda {

/// Cuts each loop that would be one long launch into a loop of shorter ones.
void keep_launches_brief(NestPlan& nests);

}  // namespace weft::backends::cuda
