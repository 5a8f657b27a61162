// The first-order primitives on concrete arrays. `type` is the result's, from the shape rule.
#pragma once

#include "ir/src/array/value.h"
#include "ir/src/core/primitive.h"

namespace weft::backends::interpreter {

Array copy(const Array& x, const Type& type);
Array map(ir::ScalarOp op, const ir::Arrays& operands, const Type& type);
Array broadcast(const ir::BroadcastAttrs& attrs, const Array& x, const Type& type);
Array transpose(const ir::TransposeAttrs& attrs, const Array& x, const Type& type);
Array slice(const ir::SliceAttrs& attrs, const Array& x, const Type& type);
Array concat(int axis, const ir::Arrays& parts, const Type& type);
Array reduce(const ir::ReduceAttrs& attrs, const Array& x, const Type& type);
Array dot(const ir::DotAttrs& attrs, const Array& lhs, const Array& rhs, const Type& type);
Array argsort(int axis, const Array& x, const Type& type);
Array gather(const ir::IndexAttrs& attrs, const ir::Arrays& inputs, const Type& type);
/// `convert` takes the arrays of a sum to the dtype that it is kept in, and back.
using Converter = Array (*)(const Array&, DType);
Array scatter(const ir::IndexAttrs& attrs, const ir::Arrays& inputs, Converter convert);
Array iota(const Type& type);

}  // namespace weft::backends::interpreter
