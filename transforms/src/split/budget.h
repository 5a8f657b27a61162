// Note [Budgets]
//
// A budget is for the scratch of the compiled program. When a scan is differentiated that is not
// known yet: a vmap may still come around it, and tiling and fission stage values of their own. So
// the scan becomes a cond over all its schedules, from the fastest to the leanest, whose index is
// left open. Later transforms see an ordinary cond. A back end then tries each index in turn on its
// real plan; with the index a constant, simplify leaves nothing of the other branches.
//
// A schedule decides the order of sums, so it is chosen by the plan for one thread. Each further
// worker of a parallel loop has scratch of its own, and a loop gets only as many as there is room
// for.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>

#include "ir/src/array/value.h"
#include "ir/src/core/graph.h"

namespace weft::transforms {

/// The index of such a cond. If nothing closes it, it takes the last branch.
Array open_choice(std::int64_t budget);

bool has_budget(const ir::Graph& graph);
/// The smallest of them, or the largest number if there is none.
std::int64_t allowed_scratch(const ir::Graph& graph);

/// The graph with `choice` for each open index.
ir::GraphPtr with_choice(const ir::GraphPtr& graph, int choice);

using ScratchOf = absl::FunctionRef<std::int64_t(const ir::GraphPtr&)>;

/// The first choice with which the graph's scratch is within all of its budgets. If there is none,
/// fails with the least budget that would do.
int fitting_choice(const ir::GraphPtr& graph, ScratchOf scratch_of);

/// `graph` with its fitting choice, or as it is if it has no budget.
ir::GraphPtr fit_budgets(const ir::GraphPtr& graph, ScratchOf scratch_of);

}  // namespace weft::transforms
