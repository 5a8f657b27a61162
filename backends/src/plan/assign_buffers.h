#pragma once

#include <cstdint>
#include <map>

#include "backends/src/plan/plan.h"

namespace weft::backends {

struct Packing {
  bool reuse = true;  ///< Buffers that are not live at once may share memory.
  std::int64_t alignment = 1;
};

/// Gives each scratch buffer its place in the arena.
void assign_buffers(Plan& plan, const Packing& packing);

/// As `assign_buffers`, and takes workers from parallel loops until the arena is at most `bytes`.
void assign_buffers_within(Plan& plan, const Packing& packing, std::int64_t bytes);

/// The same for some buffers, by number, that only `steps` use. Returns the bytes that they take.
std::int64_t assign_offsets(const Block& steps, std::map<int, Buffer>& buffers,
                            const Packing& packing);

}  // namespace weft::backends
