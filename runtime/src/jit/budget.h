// The back ends' side of Note [Budgets].
#pragma once

#include "backends/src/machine/executable.h"
#include "ir/src/core/graph.h"

namespace weft::runtime {

/// The graph with the schedules that lowering chooses for its budgets on the options' device.
ir::GraphPtr within_budget(const ir::GraphPtr& graph, const backends::Aliases& aliases,
                           const backends::CompileOptions& options);

/// For ir::Engine.
std::int64_t planned_scratch(const ir::GraphPtr& graph);

}  // namespace weft::runtime
