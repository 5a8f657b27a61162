// Transposition of linear graphs, from IR to IR. For complex values it is the adjoint.
#pragma once

#include <optional>
#include <vector>

#include "transforms/src/jvp/zeros.h"

namespace weft::transforms {

/// The dtype of each of some cotangents, or nothing for one that is zero.
using Widths = std::vector<std::optional<DType>>;

Widths widths_of(const ir::Arrays& cts);

/// The transpose of a graph that is linear in the flagged params, as `split` makes them:
///
///   (the other params..., sums so far..., the results' cotangents...) -> the params' cotangents
///
/// Each param that has a width in `sums` comes with the sum of its other cotangents, which the
/// graph adds to. So a gather's cotangent costs as much as its windows, however deep in calls and
/// loops it is. Cotangents may be wider than their values; see Note [Wide cotangents].
DerivativeGraph transpose(const ir::GraphPtr& graph, const ir::Mask& linear, const Widths& sums,
                          const Widths& results);

/// Cotangents in the dtypes of their values, with real arrays in place of the zeros.
ir::Arrays rounded(const ir::Arrays& cts, const ir::Types& types);

/// Note [Pullbacks of associative scans]
///
/// Tangents go through an associative scan one step after another, and so do cotangents, which is
/// the least work. A GPU would rather take the pullback of a scan in chunks. So that a back end can
/// choose, two composites carry the scan of the tangents along, as results that nothing uses.
///
///   kAssociativeTangents  (the scan's operands, its known results) -> (tangents, the same by scan)
///   kAssociativePullback  (cotangents c, its operands, its results' cotangents) -> (c, the scan)
///
/// The second's attributes are the operands that `c` is for. They are linear, and given as zeros.
inline constexpr const char* kAssociativeTangents = "associative_tangents";
inline constexpr const char* kAssociativePullback = "associative_pullback";

}  // namespace weft::transforms
