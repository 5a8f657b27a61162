#pragma once

#include "ir/src/ops/operands.h"

namespace weft::ir {

/// The axes that one call reduces, and the shape that its result takes.
class Reduction {
 public:
  Reduction(const Operand& x, const Axes& axes, bool keepdims)
      : type_(type_of(x)), axes_(sorted_axes(axes, type_)), keepdims_(keepdims) {}

  DType dtype() const { return type_.dtype; }
  /// How many elements go into each result.
  std::int64_t count() const { return Type{type_.dtype, pick(type_.shape, axes_)}.size(); }

  Array apply(ScalarOp op, const Array& x) const {
    require(x.dtype(), info(op).accepts);
    return ir::reduce(op, x, axes_);
  }
  Array sum(const Array& x) const { return apply(ScalarOp::kAdd, x); }
  Array spread(const Array& reduced) const { return ir::spread(reduced, type_.shape, axes_); }

  Array extreme(ScalarOp op, const Array& x) const {
    if (count() == 0) {
      fail(type_, " has no elements along axes ", axes_, ", so it has no ", info(op).name,
           ".\n  Pad it with a neutral value first.");
    }
    return apply(op, x);
  }

  Array finish(const Array& reduced) const {
    if (!keepdims_) return reduced;
    Shape shape = type_.shape;
    for (const int axis : axes_) shape[axis] = 1;
    return ir::reshape(reduced, shape);
  }

 private:
  Type type_;
  AxisList axes_;
  bool keepdims_;
};

}  // namespace weft::ir
