#pragma once

#include <cstdint>

#include "backends/src/machine/tuning.h"
#include "backends/src/passes/dimensions.h"

namespace weft::backends {

/// How many of a dimension's `total` entries each tile should have: few enough that its values stay
/// in cache, and enough that its vectors and products stay efficient. 0 if tiles would not pay.
std::int64_t tile_length(const Dimensions& dimensions, int dimension, std::int64_t total,
                         const Tuning& tuning);

/// The bytes of the products' operands that every tile reads whole.
std::int64_t shared_factor_bytes(const Dimensions& dimensions, int dimension);

}  // namespace weft::backends
