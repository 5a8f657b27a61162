// vmap for the library's own functions, which are written for one example too.
#pragma once

#include "ir/src/trace/build.h"

namespace weft::transforms {

/// `ir::outlined`, for a body that takes the last `ranks[i]` axes of operand i. The axes before
/// those broadcast, and lead each result.
ir::Arrays over_leading_axes(const ir::CompositeAttrs& identity, const ir::Arrays& operands,
                             const ir::AxisList& ranks, ir::ArrayFn body);

}  // namespace weft::transforms
