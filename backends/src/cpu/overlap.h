// Which of the buffers that a loop uses may share memory.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "backends/src/cpu/code_layout.h"

namespace weft::backends::cpu {

/// Gives a group number to each buffer that the blocks launch a kernel on, outside any further
/// loop. Buffers in different groups do not overlap.
absl::flat_hash_map<int, int> group_overlapping_buffers(const Plan& plan,
                                                        std::initializer_list<Steps> blocks);

}  // namespace weft::backends::cpu
