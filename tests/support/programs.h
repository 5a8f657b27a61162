// Tracing small programs in tests, and asking about the structure of the result.
#pragma once

#include <functional>
#include <vector>

#include "ir/src/trace/trace.h"

namespace weft::test {

using ir::Arrays;

/// One C++ type for all test functions, so that each transform is instantiated once.
using Flat = std::function<Arrays(const Arrays&)>;

/// The graph of an `f` that captures no array.
ir::GraphPtr graph_of(const Flat& f, const Arrays& arguments);

/// The equations with this op, at any depth. A custom function's rules count too.
std::vector<const ir::Equation*> find_all(const ir::Graph& graph, ir::Op op);
std::vector<const ir::Equation*> find_all(const ir::Graph& graph, ir::ScalarOp op);

/// The number of elements in the largest value, at any depth.
std::int64_t largest_value(const ir::Graph& graph);

}  // namespace weft::test
