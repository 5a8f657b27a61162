// The names that every part of the back ends uses.
#pragma once

#include "ir/src/core/thresholds.h"
#include "ir/src/trace/chunks.h"

namespace weft::backends {

using ir::Arrays, ir::AxisList, ir::Equation, ir::Mask, ir::Op, ir::Primitive, ir::ScalarOp;
using ir::Graph, ir::GraphPtr, ir::ceil_div, ir::even_chunk, ir::Types, ir::Var, ir::Vars;

/// How many points there are in a box with these sides.
inline std::int64_t product(const Shape& lengths) { return Type{f32, lengths}.size(); }

}  // namespace weft::backends
