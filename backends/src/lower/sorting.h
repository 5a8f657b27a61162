// The host's argsort.
#pragma once

#include <weft/type.h>

#include <cstddef>
#include <cstdint>

namespace weft::backends {

struct Ranks {
  std::int64_t begin = 0, end = 0;
};

/// A dtype that `argsort_rows` takes, and that keeps every value of `dtype` and its order.
DType sort_key_dtype(DType dtype);

/// Writes the positions of each row's entries of the given ranks, and leaves the rest of `order` as
/// it is. Ties keep their order, NaN is last, and -0 equals +0.
void argsort_rows(const Type& rows, const std::byte* keys, Ranks ranks, std::int32_t* order);

}  // namespace weft::backends
