// Jacobians, as a jvp or a pullback batched over the unit vectors. Each function records a block
// for every result of `graph` and, within that, for every flagged input. It takes at most
// `chunk_size` unit vectors at a time.
#pragma once

#include <cstdint>

#include "ir/src/trace/trace.h"

namespace weft::transforms {

ir::Arrays jacobian_by_columns(const ir::GraphPtr& graph, const ir::Arrays& in, const ir::Mask& wrt,
                               std::int64_t chunk_size);
ir::Arrays jacobian_by_rows(const ir::GraphPtr& graph, const ir::Arrays& in, const ir::Mask& wrt,
                            std::int64_t chunk_size);

}  // namespace weft::transforms
