// From tensor IR to a plan for the CPU.
#pragma once

#include "backends/src/lower/lower.h"

namespace weft::backends::cpu {

/// The graph as lowering sees it: without calls or complex arithmetic, its loops tiled and split.
ir::GraphPtr optimize(ir::GraphPtr graph, const CompileOptions& options = {});

/// The passes, lowering, the schedule and the arena.
Plan lower(const ir::GraphPtr& graph, const Aliases& aliases, const Machine& machine,
           const CompileOptions& options);

}  // namespace weft::backends::cpu
