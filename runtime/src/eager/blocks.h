// Arithmetic outside jit, on the CPU. An op is cut into blocks of a few standard shapes, each of
// which is compiled once. So a new shape compiles nothing, and a result does not depend on what ran
// before, or on the number of threads. No operand is empty.
#pragma once

#include "ir/src/array/value.h"
#include "ir/src/core/primitive.h"

namespace weft::runtime {

Array map_in_blocks(const ir::Primitive& map, const ir::Arrays& operands, const Type& result);
Array reduce_in_blocks(const ir::ReduceAttrs& attrs, const Array& x, const Type& result);
Array multiply_in_blocks(const ir::DotAttrs& attrs, const Array& lhs, const Array& rhs,
                         const Type& result);
/// The running combinations along the first axis, by an op that has an identity.
Array accumulate_in_blocks(ir::ScalarOp op, const Array& x);

}  // namespace weft::runtime
