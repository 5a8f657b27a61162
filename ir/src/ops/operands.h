// From what a user passes to what primitives need: one dtype, one shape, and axes in range.
#pragma once

#include <weft/array.h>
#include <weft/ops/axes.h>

#include <functional>
#include <vector>

#include "ir/src/core/diagnostics.h"
#include "ir/src/ops/promotion.h"
#include "ir/src/trace/build.h"

namespace weft::ir {

inline std::vector<std::reference_wrapper<const Operand>> references_to(
    const std::vector<Operand>& operands) {
  return {operands.begin(), operands.end()};
}

/// A C++ integer in decimal, whatever its type was.
std::string integer_text(const detail::Scalar& number);

/// The operand in `dtype`. A number goes there directly, losing nothing on the way, and is a number
/// no more; an integer that is known not to fit is an error.
Array cast(const Operand& x, DType dtype);
/// The operand in `room`, from `dtype_with_room`. A number that `dtype` holds is rounded to it.
Array cast_with_room(const Operand& x, DType dtype, DType room);

/// An op, given the dtype to cast its operands to.
using Computation = absl::FunctionRef<Array(DType)>;
/// `compute(dtype)`, unless the operands are all numbers: the result is then one too.
Array keeping_digits(Operands operands, DType dtype, Computation compute);
/// The same in their common dtype, for an op whose elements are each one of the operands'.
Array choosing_among(Operands operands, Computation compute);

/// `f(x)`, for an `f` that only moves elements. A number stays one.
Array moving(const Operand& x, absl::FunctionRef<Array(const Array&)> f);

/// The op `name` as a composite `f` of several roundings, which half types do in f32.
Array rounded_once(const char* name, const Operand& x, DTypeRule rule,
                   absl::FunctionRef<Array(const Array&)> f);

/// A binary op on arrays of one dtype.
Array map_broadcasting(ScalarOp op, const Array& a, const Array& b);

Type type_of(const Operand& x);
Shape shape_of(const Operand& x);
/// The shape that NumPy broadcasts both to, if there is one.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);
Shape common_shape(Operands operands);
/// NumPy's broadcasting: axes align at the end, and those of length 1 repeat.
Array stretch(const Array& x, const Shape& shape);

/// The axis counted from the front, for an array with `extra` more axes than `of`.
int resolve_axis(int axis, const Type& of, int extra = 0);
/// The axes counted from the front, in the order given. None may repeat.
AxisList resolve_axes(const Axes& axes, const Type& of);
/// The same in ascending order, as reductions take them.
AxisList sorted_axes(const Axes& axes, const Type& of);

/// An array and the axis to work along: the one given, or the only one after flattening.
struct Along {
  Along(const Operand& operand, std::optional<int> given);

  std::int64_t length() const { return x.shape()[axis]; }

  Array x;
  int axis = 0;
};

/// Undoes the effect on the shape of reducing `axes` of an array of that shape.
Array spread(const Array& reduced, const Shape& shape, const AxisList& axes);

}  // namespace weft::ir
