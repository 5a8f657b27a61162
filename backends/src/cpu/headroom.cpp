#include "backends/src/cpu/headroom.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>

#include "ir/src/array/storage.h"
#include "ir/src/core/memory_limit.h"

namespace weft::backends::cpu {
namespace {

/// On any thread but the first, glibc maps this much to find room for each heap. Failing that, it
/// takes a whole page for every allocation.
constexpr std::int64_t kThreadHeapBytes = 128 << 20;

std::atomic<std::int64_t> promised = 0;

bool fits(std::int64_t bytes) {
  return can_map(bytes + (gettid() == getpid() ? 0 : kThreadHeapBytes)) &&
         ir::resident_bytes() + bytes <= ir::memory_limit();
}

}  // namespace

bool can_map(std::int64_t bytes) {
  void* probe = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return probe != MAP_FAILED && munmap(probe, bytes) == 0;
}

Headroom::Headroom(std::int64_t bytes) : bytes_(bytes) {
  if (!fits(promised + bytes)) {
    ir::release_pooled_storage();
    if (!fits(promised + bytes)) ir::fail_out_of_memory();
  }
  promised += bytes;
}

Headroom::~Headroom() { promised -= bytes_; }

}  // namespace weft::backends::cpu
