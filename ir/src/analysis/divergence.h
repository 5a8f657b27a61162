// Whether all the ranks take the same way through a program; see Note [Ranks].
#pragma once

#include "ir/src/core/graph.h"

namespace weft::ir {

/// Throws, with its line, if a collective over the Transport `ranks` is in a branch or a loop that
/// its ranks may disagree about. Any parameter may differ between them.
void check_all_ranks_reach(const Graph& graph, int ranks);

}  // namespace weft::ir
