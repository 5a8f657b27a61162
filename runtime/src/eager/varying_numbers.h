// A C++ number is a constant of the loop that captures it. Outside jit, such a loop is traced at
// every call, and would be compiled again for every value.
#pragma once

#include "ir/src/trace/trace.h"

namespace weft::runtime {

/// The graph, with a capture in place of each constant that has had another value in a graph that
/// was otherwise the same. The others stay, since code that knows them is faster.
ir::Traced with_varying_numbers_captured(const ir::GraphPtr& graph);

}  // namespace weft::runtime
