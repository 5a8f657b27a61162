#pragma once

#include "ir/src/core/graph.h"

namespace weft::ir {

/// For each Var, whether `results` are computed from it when the flagged Vars are given.
Mask needed_given(const Graph& graph, const Vars& results, const Mask& given);

/// The part of `graph` that computes `results` from `params`, which may be any of its Vars. It
/// has none of the effects.
GraphPtr subgraph(const Graph& graph, const Vars& params, const Vars& results);

/// As `subgraph`, for the one part that has all the effects. `params` must be enough for them too.
GraphPtr subgraph_with_effects(const Graph& graph, const Vars& params, const Vars& results);

}  // namespace weft::ir
