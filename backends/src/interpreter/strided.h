// Moving elements, without looking at them.
#pragma once

#include <absl/types/span.h>

#include <cstddef>
#include <cstdint>

#include "ir/src/core/primitive.h"

namespace weft::backends::interpreter {

using Lengths = absl::Span<const std::int64_t>;

/// The row-major strides, in elements.
Shape strides_of(const Shape& shape);

/// Copies a box of elements that are `width` bytes each. The two must not overlap.
void copy_box(Lengths box, int width, std::byte* to, Lengths to_strides, const std::byte* from,
              Lengths from_strides);

}  // namespace weft::backends::interpreter
