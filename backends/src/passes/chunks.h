// Cutting a long axis into pieces, for a scan to run over.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/src/array/value.h"

namespace weft::backends {

inline std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

///  The longest divisor of `total` that is over half of `preferred` and at most all of it, which
/// saves compiling a shorter last piece; or `preferred` if there is none.
std::int64_t even_chunk(std::int64_t total, std::int64_t preferred);

/// Whether arrays of these types can take the two more axes that chunks and their groups need.
bool can_chunk(const std::vector<Type>& types);

/// The first `chunks * length` entries along `axis`, as [chunks, ..., length, ...].
Array split_chunks(const Array& x, int axis, std::int64_t chunks, std::int64_t length);
/// The inverse.
Array join_chunks(const Array& x, int axis);

/// A bool for each of `length` entries, set for the first alone.
Array is_first(std::int64_t length);

/// The results of a batched graph, each with `size` entries along its first axis.
std::vector<Array> with_batch_first(std::vector<Array> results, const std::vector<int>& axes,
                                    std::int64_t size);

}  // namespace weft::backends
