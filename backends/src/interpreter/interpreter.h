// The reference interpreter: the plainest possible statement of what each primitive computes.
#pragma once

#include "ir/src/array/value.h"
#include "ir/src/core/graph.h"

namespace weft::backends {

/// Runs one primitive on concrete arrays; `outputs` are the types that its shape rule gave.
ir::Arrays interpret(const ir::Primitive& primitive, const ir::Arrays& inputs,
                     const ir::Types& outputs);

ir::Arrays interpret(const ir::Graph& graph, const ir::Arrays& arguments);

/// The branch of a kCond that a concrete index selects.
const ir::Graph& chosen_branch(const ir::Primitive& cond, const Array& index);

}  // namespace weft::backends
