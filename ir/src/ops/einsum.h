#pragma once

#include <string_view>

#include "ir/src/array/value.h"

namespace weft::ir {

/// The public op, or with `zero_wins`, its form for masked weights; see Note [Zero wins].
Array einsum(std::string_view spec, const Arrays& operands, bool zero_wins);

}  // namespace weft::ir
