// From tensor IR to a plan.
#pragma once

#include "backends/src/executable.h"
#include "backends/src/lower/plan.h"
#include "ir/src/graph.h"

namespace weft::backends {

/// What schedules need to know of the machine.
struct Target {
  int vector_bytes = 16;
  int vector_registers = 16;
  bool has_fma = false;
};

/// The graph as lowering sees it: without calls or complex arithmetic, its loops tiled and split.
ir::GraphPtr optimize(ir::GraphPtr graph, const CompileOptions& options = {});

Plan lower(const ir::GraphPtr& graph, const Aliases& aliases, const Target& target,
           const CompileOptions& options);

}  // namespace weft::backends
