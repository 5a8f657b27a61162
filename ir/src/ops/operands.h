// From what a user passes to what primitives need: one dtype, one shape, and axes in range.
#pragma once

#include <weft/array.h>
#include <weft/ops/axes.h>

#include <functional>
#include <initializer_list>

#include "ir/src/build.h"
#include "ir/src/diagnostics.h"

namespace weft::ir {

using Operands = std::initializer_list<std::reference_wrapper<const Operand>>;

/// The least upper bound in JAX's lattice.
DType promote(DType a, DType b);
/// The arrays' common dtype, raised only by a number of a higher kind.
DType common_dtype(Operands operands);
DType common_dtype(const Arrays& arrays);

/// From the operands' common dtype to the one that an op computes in. `real_float` refuses complex.
using DTypeRule = DType (*)(DType);
DType at_least_integer(DType dtype);
DType at_least_float(DType dtype);
DType real_float(DType dtype);

/// f32 for the half types, so that a composite rounds once.
inline DType widened(DType dtype) { return is_half(dtype) ? f32 : dtype; }

/// A C++ integer in decimal, whatever its type was.
std::string integer_text(const detail::Scalar& number);

/// Fails unless the dtype is of one of the kinds.
void require(DType dtype, Kinds kinds);

/// The operand in `dtype`. A number becomes a constant of that dtype directly, losing nothing on
/// the way; an integer that does not fit is an error.
Array cast(const Operand& x, DType dtype);

/// The op `name` as a composite `f` of several roundings, which half types do in f32.
Array rounded_once(const char* name, const Operand& x, DTypeRule rule,
                   absl::FunctionRef<Array(const Array&)> f);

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
