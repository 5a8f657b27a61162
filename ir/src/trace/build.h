// One function for each first-order primitive, for composites and rules to build with.
//
// Nothing here broadcasts, promotes or accepts a negative axis. What would be the identity returns
// its operand and records nothing. Call these as ir::reshape and so on: the public ops of the same
// names are found too, through their Array arguments.
#pragma once

#include <cstdint>

#include "ir/src/trace/trace.h"

namespace weft::ir {

Array bind_one(Primitive primitive, const Arrays& inputs);

Array constant(const Literal& value);
Array constant(DType dtype, const detail::Scalar& number);
/// An array of `type` with every element `number`.
Array filled(const Type& type, const detail::Scalar& number);
Array iota(DType dtype, std::int64_t size);
/// An array of `shape` that holds each element's coordinate along `axis`.
Array iota(DType dtype, const Shape& shape, int axis);

Array map(ScalarOp op, const Arrays& operands);
/// A number is converted from all its digits, and is a number no more.
Array convert(const Array& x, DType to);
Array bitcast(const Array& x, DType to);

Array broadcast(const Array& x, const Shape& shape, const AxisList& axes);
/// Repeats `x` along a new axis.
Array broadcast_axis(const Array& x, int axis, std::int64_t length);
Array reshape(const Array& x, const Shape& shape);
Array transpose(const Array& x, const AxisList& axes);
Array move_axis(const Array& x, int from, int to);
Array slice(const Array& x, SliceAttrs attrs);
Array slice_axis(const Array& x, int axis, std::int64_t start, std::int64_t size,
                 std::int64_t step = 1);
Array concat(const Arrays& parts, int axis);

Array reduce(ScalarOp op, const Array& x, const AxisList& axes);
Array dot(const Array& lhs, const Array& rhs, DotAttrs attrs);
Array gather(const Array& operand, const Arrays& indices, IndexAttrs attrs);
Array scatter(const Array& operand, const Array& windows, const Arrays& indices, IndexAttrs attrs);

/// `body(operands)`, under a name; see Note [Composites]. It may capture no array.
Arrays composite(CompositeAttrs attrs, const Arrays& operands, ArrayFn body);

/// `body(operands)` as one call, for a long formula: outside a trace it runs as one program. It is
/// traced once for each line that calls it and each `identity`, which with the operands' types must
/// settle what it does. It may capture no array.
Arrays outlined(const CompositeAttrs& identity, const Arrays& operands, ArrayFn body);

/// Traces `step(carry..., x...) -> (carry..., y...)` and scans it. What it captures becomes the
/// consts. Returns the last carry, then the ys.
Arrays scan(std::int64_t length, const Arrays& carry, const Arrays& xs, ArrayFn step,
            bool reverse = false, const Checkpointing& checkpoint = {});

}  // namespace weft::ir
