// Whether an op occurs anywhere inside a part of a program.
#pragma once

#include "ir/src/core/graph.h"

namespace weft::ir {

/// Whether some equation of the graph has this op, at any depth.
bool holds(const Graph& graph, Op op);

/// Whether it has this op, or has a body that holds it.
bool holds(const Primitive& primitive, Op op);

/// Whether it is or holds a call of a custom_vjp, or of an enclosing function that may be one.
bool holds_pullback(const Primitive& primitive);

}  // namespace weft::ir
