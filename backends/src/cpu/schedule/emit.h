// From nests to kernels for a CPU.
#pragma once

#include "backends/src/lower/lower.h"
#include "backends/src/lower/nest_plan.h"

namespace weft::backends {

Plan emit_kernels(NestPlan nests, const Target& target, int threads);

}  // namespace weft::backends
