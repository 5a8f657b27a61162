// The list of what reverse mode saves.
#pragma once

#include <weft/remat.h>

#include "ir/src/core/graph.h"

namespace weft::transforms {

/// For the gradient of the graph's first result with respect to the flagged parameters.
SavedValues saved_values(const ir::GraphPtr& graph, const ir::Mask& wrt);

}  // namespace weft::transforms
