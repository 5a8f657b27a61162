// From tensor IR to a plan.
#pragma once

#include "backends/src/machine/executable.h"
#include "backends/src/machine/machine.h"
#include "backends/src/machine/vocabulary.h"
#include "backends/src/plan/plan.h"

namespace weft::backends {

struct NestPlan;

/// Takes a graph that has been through the passes.
NestPlan form_nests(const Graph& graph, const Aliases& aliases, const Machine& machine,
                    const CompileOptions& options);

}  // namespace weft::backends
