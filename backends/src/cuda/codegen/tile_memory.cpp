#include "backends/src/cuda/codegen/tile_memory.h"

#include <algorithm>

#include "backends/src/cuda/codegen/device_plan.h"
#include "backends/src/machine/machine.h"
#include "backends/src/plan/assign_buffers.h"
#include "backends/src/plan/steps.h"
#include "ir/src/core/lists.h"

namespace weft::backends::cuda {
namespace {

/// Half of a thread's registers.
constexpr std::int64_t kMaxLocalBytes = kCard.thread_bytes / 2;

/// Gives `chosen` their places in one space, by liveness, and returns the bytes that they take.
std::int64_t lay_out(const Block& tile, const std::vector<Buffer>& buffers,
                     const std::vector<int>& chosen, Space space, bool reuse, TileMemory& memory) {
  std::map<int, Buffer> own;
  for (const int buffer : chosen) own[buffer] = buffers[buffer];
  const std::int64_t bytes = assign_offsets(tile, own, {reuse, kBufferAlignment});
  for (const auto& [buffer, placed] : own) {
    memory.places[buffer] = {space, placed.offset, placed.bytes};
  }
  return bytes;
}

}  // namespace

std::vector<int> private_buffers(const Block& steps, const Setting& setting) {
  const std::vector<Buffer>& buffers = setting.plan.plan.buffers;
  std::map<int, int> inside;
  for_each_step(steps, [&](const Step& step) {
    for (const Address& address : addresses_of(step)) ++inside[address.buffer];
  });
  std::vector<int> found;
  for (const auto& [buffer, times] : inside) {
    if (buffers[buffer].external < 0 && times == setting.uses[buffer]) found.push_back(buffer);
  }
  std::ranges::stable_sort(found, {}, [&](int buffer) { return buffers[buffer].bytes; });
  return found;
}

TileMemory place_private_buffers(const Block& tile, const std::vector<int>& own,
                                 const Setting& setting, std::int64_t max_shared_bytes) {
  const std::vector<Buffer>& buffers = setting.plan.plan.buffers;
  const bool reuse = setting.reuse_buffers;
  TileMemory memory;
  int near = 0;  // how many of them stay out of global memory
  if (max_shared_bytes == 0) {
    for (std::int64_t used = 0; near < ir::count(own); ++near) {
      const std::int64_t bytes = buffers[own[near]].bytes;
      if (used + bytes > kMaxLocalBytes) break;
      memory.places[own[near]] = {Space::kLocal, used, bytes};
      used += bytes;
    }
  } else {
    const auto share = [&](int count) {
      return lay_out(tile, buffers, ir::sublist(own, 0, count), Space::kShared, reuse, memory);
    };
    // Bisects, trying them all first.
    for (int too_many = ir::count(own) + 1, tried = too_many - 1; too_many - near > 1;
         tried = (near + too_many) / 2) {
      (share(tried) <= max_shared_bytes ? near : too_many) = tried;
    }
    memory.shared_bytes = share(near);
  }
  memory.scratch_bytes =
      lay_out(tile, buffers, ir::sublist(own, near), Space::kScratch, reuse, memory);
  return memory;
}

}  // namespace weft::backends::cuda
