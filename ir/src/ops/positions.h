// The index rules, shared by the ops that read and write parts of an array.
#pragma once

#include <weft/array.h>

#include "ir/src/build.h"

namespace weft::ir {

/// A C++ index counted from the front. Fails if it is out of range.
std::int64_t resolve_position(const detail::Scalar& index, const Type& of, int axis);

/// Array indices as gather and scatter take them: i32 or i64, and wrapped once if negative.
Array wrap_positions(const Array& indices, std::int64_t length);

/// Reads the elements at wrapped indices of one shape, an array for each of `axes`. The result has
/// that shape, followed by the other axes of `x`.
Array gather_points(const Array& x, const Arrays& indices, const AxisList& axes);

/// Moves the first `count` axes so that they start at `to`.
Array move_leading_axes(const Array& x, int count, int to);

}  // namespace weft::ir
