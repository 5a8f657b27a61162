// Host memory for arrays and arenas.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::ir {

/// An uninitialised block, aligned for any vector load. Large blocks are recycled through a
/// bounded pool, because the first touch of fresh pages costs more than most kernels.
class Storage {
 public:
  static constexpr std::size_t kAlignment = 64;

  Storage() = default;
  /// Throws Error if the memory cannot be had.
  explicit Storage(std::int64_t bytes);
  Storage(Storage&& other) noexcept;
  Storage& operator=(Storage&& other) noexcept;
  ~Storage();

  std::byte* data() const { return data_; }

 private:
  void* block_ = nullptr;
  std::byte* data_ = nullptr;
  std::size_t capacity_ = 0;
};

/// Returns the pool's idle blocks to the system.
void release_pooled_storage();

}  // namespace weft::ir
