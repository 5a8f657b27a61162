// What the passes that run an axis in chunks share.
#pragma once

#include <cstdint>
#include <vector>

#include "backends/src/machine/vocabulary.h"

namespace weft::backends {

/// Whether arrays of these types can take the two more axes that chunks and their groups need.
bool can_chunk(const std::vector<Type>& types);

/// A bool for each of `length` entries, set for the first alone.
Array is_first(std::int64_t length);

/// The results of a batched graph, each with `size` entries along its first axis.
std::vector<Array> with_batch_first(std::vector<Array> results, const std::vector<int>& axes,
                                    std::int64_t size);

}  // namespace weft::backends
