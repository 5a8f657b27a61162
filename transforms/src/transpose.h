// Transposition of linear graphs, from IR to IR. For complex values it is the adjoint.
#pragma once

#include "transforms/src/zeros.h"

namespace weft::transforms {

/// The transpose of a graph that is linear in the flagged params, as `split` makes them:
///
///   (the other params..., sums so far..., the results' cotangents...) -> the params' cotangents
///
/// Each param flagged in `summed` comes with the sum of its other cotangents, which the graph adds
/// to. So a gather's cotangent costs as much as its windows, however deep in calls and loops it is.
DerivativeGraph transpose(const ir::GraphPtr& graph, const ir::Mask& linear, const ir::Mask& summed,
                          const ir::Mask& nonzero_results);

}  // namespace weft::transforms
