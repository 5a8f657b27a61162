// The index rules, shared by the ops that read and write parts of an array.
#pragma once

#include <weft/array.h>

#include <cstdint>

namespace weft::ir {

/// A C++ index counted from the front. Fails if it is out of range.
std::int64_t resolve_position(const detail::Scalar& index, const Type& of, int axis);

/// Array indices as gather and scatter take them: i32 or i64, and wrapped once if negative.
Array wrap_positions(const Array& indices, std::int64_t length);

}  // namespace weft::ir
