#pragma once

#include "ir/src/core/graph.h"

namespace weft::ir {

/// Throws unless each value is defined once, in order and before its uses, and each equation has
/// the types that its shape rule gives. Bodies are checked when they are made, not here.
void verify(const Graph& graph);

/// Makes `finish` verify every graph, which checks the output of every pass. Tests turn it on.
void verify_every_graph(bool on);
bool verifying_every_graph();

}  // namespace weft::ir
