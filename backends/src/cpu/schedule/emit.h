// From nests to kernels for a CPU.
#pragma once

#include "backends/src/lower/lower.h"
#include "backends/src/lower/nest_plan.h"

namespace weft::backends::cpu {

Plan emit_kernels(NestPlan nests, const Machine& machine, int threads);

}  // namespace weft::backends::cpu
