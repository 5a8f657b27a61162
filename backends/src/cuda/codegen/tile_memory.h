// Where the buffers of a resident kernel live.
//
// A buffer that nothing outside the kernel names is private to each tile. Small ones are a thread's
// own arrays, which the compiler keeps in registers where it can, or lie in a block's shared
// memory. Large ones lie in global memory, with a part for each block or thread.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "backends/src/cuda/codegen/kernel_source.h"

namespace weft::backends::cuda {

enum class Space : std::uint8_t { kLocal, kShared, kScratch };

struct Place {
  Space space{};
  std::int64_t offset = 0;  // from the start of the tile's memory in that space
  std::int64_t bytes = 0;
};

struct TileMemory {
  std::map<int, Place> places;  // of the private buffers
  std::int64_t shared_bytes = 0;
  std::int64_t scratch_bytes = 0;
};

/// Places the buffers that are its `own`. A thread's tile has no shared memory: `max_shared_bytes`
/// is 0.
TileMemory place_private_buffers(const Block& tile, const std::vector<int>& own,
                                 const Setting& setting, std::int64_t max_shared_bytes);

/// The buffers that only `steps` name, from the smallest to the largest.
std::vector<int> private_buffers(const Block& steps, const Setting& setting);

}  // namespace weft::backends::cuda
