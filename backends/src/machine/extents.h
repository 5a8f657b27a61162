#pragma once

#include <weft/type.h>

#include <cstdint>

namespace weft::backends {

/// How many points there are in a box with these sides.
inline std::int64_t product(const Shape& lengths) { return Type{f32, lengths}.size(); }

}  // namespace weft::backends
