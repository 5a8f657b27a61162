// The passes that restructure loops before lowering. They take graphs with no calls left in them.
#pragma once

#include "ir/src/graph.h"

namespace weft::backends {

/// Turns a loop over a batch into a parallel scan over tiles of the batch, with the loop inside.
ir::GraphPtr form_tiles(const ir::GraphPtr& graph);

/// Moves work that a scan's carry does not wait for out of the step, to be done for many steps at
/// once.
ir::GraphPtr split_loops(const ir::GraphPtr& graph);

}  // namespace weft::backends
