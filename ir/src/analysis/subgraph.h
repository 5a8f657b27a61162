#pragma once

#include "ir/src/core/graph.h"

namespace weft::transforms {

/// For each Var, whether `results` are computed from it when the flagged Vars are given.
ir::Mask needed_given(const ir::Graph& graph, const ir::Vars& results, const ir::Mask& given);

/// The part of `graph` that computes `results` from `params`, which may be any of its Vars. It
/// has none of the effects.
ir::GraphPtr subgraph(const ir::Graph& graph, const ir::Vars& params, const ir::Vars& results);

/// As `subgraph`, for the one part that has all the effects. `params` must be enough for them too.
ir::GraphPtr subgraph_with_effects(const ir::Graph& graph, const ir::Vars& params,
                                   const ir::Vars& results);

}  // namespace weft::transforms
