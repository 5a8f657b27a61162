#pragma once

#include "backends/src/kernel/kernel.h"
#include "backends/src/lower/lower.h"
#include "backends/src/schedule/flat_nest.h"

namespace weft::backends {

/// Schedules a nest for a CPU, and writes it out as a kernel.
Kernel emit_kernel(const FlatNest& nest, const Target& target, int threads);

}  // namespace weft::backends
