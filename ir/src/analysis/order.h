// The order in which to run a body, so that what it updates need not be copied.
#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "ir/src/core/graph.h"

namespace weft::ir {

/// Program order, with two exceptions. What writes into an operand waits for its other readers, so
/// as to find it dead; and an equation that `is_urgent` comes as soon as its inputs are ready. An
/// effect that has to wait holds back those after it.
std::vector<const Equation*> readers_first(const Graph& graph,
                                           absl::FunctionRef<bool(const Equation&)> is_urgent);

}  // namespace weft::ir
