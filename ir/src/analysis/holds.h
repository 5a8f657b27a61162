// Whether an op occurs anywhere inside a part of a program.
#pragma once

#include "ir/src/graph.h"

namespace weft::ir {

/// Whether some equation of the graph has this op, at any depth.
bool holds(const Graph& graph, Op op);

/// Whether it has this op, or has a body that holds it.
bool holds(const Primitive& primitive, Op op);

}  // namespace weft::ir
