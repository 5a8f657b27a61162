// The back ends' side of Note [Budgets].
#pragma once

#include "backends/src/machine/executable.h"
#include "ir/src/core/graph.h"

namespace weft::backends {

/// The graph with the schedules that lowering chooses for its budgets on the options' device.
ir::GraphPtr within_budget(const ir::GraphPtr& graph, const Aliases& aliases,
                           const CompileOptions& options);

}  // namespace weft::backends
