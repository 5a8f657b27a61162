// Taking effects out of work that is done again; see Note [Effects].
#pragma once

#include "ir/src/core/graph.h"

namespace weft::ir {

/// The same computation in silence. A pullback that it holds keeps its effects: they belong to a
/// backward pass that has not run yet.
GraphPtr without_effects(const GraphPtr& graph);
/// For a primitive that is not itself a kEffect.
Primitive without_effects(Primitive primitive);

/// As `without_effects`, in place, for a graph that is not finished. No Var changes its number.
void remove_effects(Graph& graph);

}  // namespace weft::ir
