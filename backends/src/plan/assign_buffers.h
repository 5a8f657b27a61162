#pragma once

#include <cstdint>
#include <map>

#include "backends/src/plan/plan.h"

namespace weft::backends {

/// Gives each scratch buffer its place in the arena. With `reuse`, buffers that are never live
/// together share memory.
void assign_buffers(Plan& plan, bool reuse);

/// As `assign_buffers`, and takes workers from parallel loops until the arena is at most `bytes`.
void assign_buffers_within(Plan& plan, bool reuse, std::int64_t bytes);

/// The same for some buffers, by number, that only `steps` use. Returns the bytes that they take.
std::int64_t assign_offsets(const Block& steps, std::map<int, Buffer>& buffers, bool reuse);

}  // namespace weft::backends
