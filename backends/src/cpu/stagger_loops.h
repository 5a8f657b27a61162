#pragma once

#include "backends/src/lower/nest_plan.h"

namespace weft::backends::cpu {

/// Where each trip of a loop runs a recurrence that one thread must do alone, has another do the
/// rest of the trip meanwhile; see `Loop::behind`. If `eager`, it does so for any amount of work.
void stagger_loops(NestPlan& nests, int threads, bool eager);

}  // namespace weft::backends::cpu
