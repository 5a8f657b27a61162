#include "ir/src/array/storage.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

#include "ir/src/array/device.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/memory_limit.h"

namespace weft::ir {
namespace {

/// Below this, malloc recycles blocks itself.
constexpr std::size_t kMinPooledBytes = std::size_t{64} << 10;
constexpr std::size_t kMaxIdleBytes = std::size_t{1} << 30;
constexpr std::size_t kMaxIdleBlocks = 256;
constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;
constexpr std::size_t kMinMeasuredBytes = std::size_t{16} << 20;

/// In blocks of kMinPooledBytes or more, in use or idle.
std::atomic<std::size_t> claimed_bytes = 0;

/// Rounds up to one of eight sizes per doubling, so that similar requests share blocks.
std::size_t size_class(std::size_t bytes) {
  const std::size_t unit = std::bit_floor(bytes) / 8;
  return (bytes + unit - 1) / unit * unit;
}

class Pool {
 public:
  /// With room for all, since destructors call `give`.
  Pool() { idle_.reserve(kMaxIdleBlocks + 1); }

  void* take(std::size_t capacity) {
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if(idle_.rbegin(), idle_.rend(),
                                    [&](const Block& b) { return b.capacity == capacity; });
    if (found == idle_.rend()) return nullptr;
    void* memory = found->memory;
    idle_bytes_ -= capacity;
    idle_.erase(std::next(found).base());
    return memory;
  }

  void give(void* memory, std::size_t capacity) {
    const std::lock_guard lock(mutex_);
    idle_.push_back({memory, capacity});
    idle_bytes_ += capacity;
    while (idle_bytes_ - spared_bytes() > max_idle_bytes_ || idle_.size() > kMaxIdleBlocks)
      free_oldest();
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    while (!idle_.empty()) free_oldest();
  }

 private:
  struct Block {
    void* memory;
    std::size_t capacity;
  };

  /// The largest block does not count against the limit. Otherwise a program whose arena is over it
  /// would touch fresh pages in every call, which can take longer than its work.
  std::size_t spared_bytes() const {
    if (idle_bytes_ <= max_idle_bytes_) return 0;
    return std::ranges::max(idle_, {}, &Block::capacity).capacity;
  }

  void free_oldest() {
    std::free(idle_.front().memory);
    claimed_bytes -= idle_.front().capacity;
    idle_bytes_ -= idle_.front().capacity;
    idle_.erase(idle_.begin());
  }

  std::mutex mutex_;
  std::vector<Block> idle_;
  std::size_t idle_bytes_ = 0;
  std::size_t max_idle_bytes_ = std::min<std::size_t>(kMaxIdleBytes, memory_limit() / 4);
};

/// Never destroyed: an Array with static storage may be freed after it would have been.
Pool& pool() {
  static Pool& instance = *new Pool;
  return instance;
}

/// An overcommitting kernel would grant a block that does not fit, and kill the process once it was
/// touched. Asking what the rest of the process uses is worth its time only for a large block.
bool claim(std::size_t capacity) {
  const auto limit = static_cast<std::size_t>(memory_limit());
  if (capacity > limit) return false;
  if (capacity >= kMinMeasuredBytes && resident_bytes() + capacity > limit) return false;
  if (claimed_bytes.fetch_add(capacity) + capacity <= limit) return true;
  claimed_bytes -= capacity;
  return false;
}

void* allocate_large(std::size_t capacity) {
  if (!claim(capacity)) return nullptr;
  const bool huge = capacity >= 2 * kHugePageBytes;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePageBytes : Storage::kAlignment, capacity) != 0) {
    claimed_bytes -= capacity;
    return nullptr;
  }
#ifdef MADV_HUGEPAGE
  if (huge) madvise(memory, capacity, MADV_HUGEPAGE);  // advice only, so failure is harmless
#endif
  return memory;
}

void* take_large(std::size_t capacity) {
  if (void* idle = pool().take(capacity)) return idle;
  if (void* fresh = allocate_large(capacity)) return fresh;
  pool().clear();
  return allocate_large(capacity);
}

}  // namespace

Storage::Storage(std::int64_t bytes) : capacity_(static_cast<std::size_t>(bytes)) {
  if (capacity_ < kMinPooledBytes) {
    // Aligning by hand keeps to malloc's fast path, which aligned_alloc leaves.
    block_ = std::malloc(capacity_ + kAlignment);
  } else {
    capacity_ = size_class(capacity_);
    block_ = take_large(capacity_);
  }
  if (block_ == nullptr) {
    fail("cannot allocate ", bytes, " bytes of memory: arrays already hold ", claimed_bytes.load(),
         ", and the machine or container has ", memory_limit(),
         ".\n  Use smaller arrays, or remat.");
  }
  data_ =
      static_cast<std::byte*>(block_) + (-reinterpret_cast<std::uintptr_t>(block_) % kAlignment);
}

Storage::Storage(std::byte* data, Lease lease)
    : lease_(std::make_unique<const Lease>(std::move(lease))), data_(data) {
  WEFT_CHECK(data != nullptr);
}

Storage Storage::owned(Accelerator& accelerator, std::byte* data, std::function<void()> release) {
  return {data, {&accelerator, false, std::move(release)}};
}

Storage Storage::borrowed(const void* data, std::function<void()> release,
                          Accelerator* accelerator) {
  return {static_cast<std::byte*>(const_cast<void*>(data)),
          {accelerator, true, std::move(release)}};
}

void Storage::end_lease() const {
  // The lender knows nothing of our queue, in which work may still be waiting to read the memory.
  if (lease_->borrowed && lease_->accelerator != nullptr) lease_->accelerator->drain();
  if (lease_->release) lease_->release();
}

Storage::Storage(Storage&& other) noexcept { *this = std::move(other); }

Storage& Storage::operator=(Storage&& other) noexcept {
  std::swap(lease_, other.lease_);
  std::swap(block_, other.block_);
  std::swap(data_, other.data_);
  std::swap(capacity_, other.capacity_);
  return *this;
}

Storage::~Storage() {
  if (lease_) {
    end_lease();
  } else if (capacity_ < kMinPooledBytes) {
    std::free(block_);
  } else {
    pool().give(block_, capacity_);
  }
}

void release_pooled_storage() { pool().clear(); }

}  // namespace weft::ir
