#pragma once

#include "backends/src/plan/plan.h"
#include "ir/src/core/graph.h"

namespace weft::backends {

/// A hash of all that generated code depends on: not source lines, nor what host calls do.
ir::Fingerprint fingerprint(const Plan& plan);

}  // namespace weft::backends
