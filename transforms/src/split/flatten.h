// Note [Flattening]
//
// Reverse mode replays a while loop from its inputs. Inside another loop those are saved for every
// step, and if one is a large carry of which the step touches little, that is quadratic. No log of
// what the inner loop reads or overwrites can stand in for it, as a log has a static size.
//
// So the nest is replayed as one while loop, which has a program counter and holds no other. Each
// of its trips does a bounded amount of work, so it can go back to a checkpoint once for each block
// of trips, as any loop over a large carry does.
#pragma once

#include "ir/src/core/graph.h"

namespace weft::transforms {

/// The same computation, with one while loop in place of all the loops, branches and calls that are
/// or hold one. The graph must have no effects, and one free axis at most.
ir::GraphPtr flatten(const ir::GraphPtr& graph);

}  // namespace weft::transforms
