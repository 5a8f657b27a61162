// The reference interpreter: the plainest possible statement of what each primitive computes.
#pragma once

#include "ir/src/graph.h"
#include "ir/src/value.h"

namespace weft::backends {

/// Runs one primitive on concrete arrays; `outputs` are the types that its shape rule gave.
ir::Arrays interpret(const ir::Primitive& primitive, const ir::Arrays& inputs,
                     const ir::Types& outputs);

ir::Arrays interpret(const ir::Graph& graph, const ir::Arrays& arguments);

}  // namespace weft::backends
