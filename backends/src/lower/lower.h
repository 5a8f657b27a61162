// From tensor IR to a plan.
#pragma once

#include "backends/src/machine/executable.h"
#include "backends/src/plan/plan.h"
#include "ir/src/core/graph.h"

namespace weft::backends {

/// What lowering and schedules need to know of the machine.
struct Target {
  int vector_bytes = 16;
  int vector_registers = 16;
  bool has_fma = false;
  bool is_gpu = false;  // then the rest is not read
};

struct NestPlan;

/// The graph as lowering sees it: without calls or complex arithmetic, its loops tiled and split.
ir::GraphPtr optimize(ir::GraphPtr graph, const CompileOptions& options = {});

/// Takes a graph that has been through the passes.
NestPlan form_nests(const ir::Graph& graph, const Aliases& aliases, const Target& target,
                    const CompileOptions& options);

/// All of it, for a CPU.
Plan lower(const ir::GraphPtr& graph, const Aliases& aliases, const Target& target,
           const CompileOptions& options);

}  // namespace weft::backends
