// The backward half of simplification.
#pragma once

#include "ir/src/core/graph.h"

namespace weft::transforms {

/// Drops the operands, carries and outputs of calls, branches and loops that no result or effect
/// depends on, and the work inside them that only those needed. Bodies must have been pruned
/// already.
ir::GraphPtr prune(const ir::GraphPtr& graph);

}  // namespace weft::transforms
