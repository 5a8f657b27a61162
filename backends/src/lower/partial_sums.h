// Reductions that are computed in pieces. In both, `operands` range over the axes that are `kept`
// and then over `extents`, and the result is a formula over the kept ones.
#pragma once

#include "backends/src/lower/plan_builder.h"

namespace weft::backends {

/// The reduction as one formula. `operands` range over `kept` and then over `extents`.
ExprPtr reduce_whole(ScalarOp op, const Shape& kept, const Shape& extents, Exprs operands);

/// If there are too few results to share among threads, first reduces parts of the terms.
ExprPtr reduce_in_parts(PlanBuilder& plan, ScalarOp op, const Shape& kept, Shape extents,
                        Exprs operands);

/// Adds up a product of matrices a few hundred terms at a time, so that the strips of the factors
/// that a register tile passes over stay in cache. The last block is left as a formula, to fuse.
ExprPtr multiply_in_blocks(PlanBuilder& plan, const Shape& kept, const Shape& extents,
                           const Exprs& operands);

}  // namespace weft::backends
