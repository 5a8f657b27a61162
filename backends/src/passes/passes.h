// The passes that restructure a graph before lowering. They take graphs with no calls left in them.
#pragma once

#include "backends/src/passes/fission.h"
#include "backends/src/passes/tile_policy.h"
#include "ir/src/core/graph.h"

namespace weft::backends {

/// Turns collectives across ranks into messages; see Note [Ranks]. It simplifies a graph that has
/// any.
GraphPtr form_messages(const GraphPtr& graph);

/// Moves into a scan the large sums across ranks of what it stacks, so that each row can travel
/// while the next steps run.
GraphPtr sum_rows_as_made(const GraphPtr& graph, std::int64_t min_row_bytes);

/// Turns sorts of rows shorter than `lanes`, and many lookups in such rows, into comparisons.
GraphPtr compare_short_rows(const GraphPtr& graph, std::int64_t lanes);

/// Finds the norm of an outer product from those of its factors.
GraphPtr factor_norms(const GraphPtr& graph);

/// Where a scatter adds up shifted copies of a product, slides a window over its factor instead.
GraphPtr slide_factors(const GraphPtr& graph);

/// Computes after a loop the costly carries that none of its steps reads.
GraphPtr finish_after_loops(const GraphPtr& graph);

/// Where a scan adds the slices of one value to several carries, has it add the whole to one.
GraphPtr join_sliced_sums(const GraphPtr& graph);

/// Does elementwise work before a gather that repeats its operand, and not after.
GraphPtr delay_gathers(const GraphPtr& graph);

/// Does elementwise work on the parts of a concatenation, where that saves copying them.
/// Smaller arrays are left whole.
GraphPtr split_concats(const GraphPtr& graph, std::int64_t min_bytes);

/// Runs each region of large ops and loops tile by tile, as a scan over the tiles.
GraphPtr form_tiles(const GraphPtr& graph, const TilePolicy& policy);

/// Moves work that a scan's carry does not wait for out of the step, to be done for many steps at
/// once.
GraphPtr split_loops(const GraphPtr& graph, const FissionLimits& limits);

}  // namespace weft::backends
