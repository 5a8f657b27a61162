// Memory for arrays and arenas: the host's or an accelerator's, our own or borrowed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

namespace weft::ir {

class Accelerator;

class Storage {
 public:
  static constexpr std::size_t kAlignment = 64;

  Storage() = default;
  /// An uninitialised host block, aligned for any vector load. Large blocks are recycled through a
  /// bounded pool, because the first touch of fresh pages costs more than most kernels.
  /// Throws Error if the memory cannot be had.
  explicit Storage(std::int64_t bytes);

  /// Memory that `accelerator` has allocated for us. `release` gives it back.
  static Storage owned(Accelerator& accelerator, std::byte* data, std::function<void()> release);

  /// Someone else's memory, on the host or on `accelerator`. It is only read: a program that is
  /// given it as a donation works on a copy. `data` is not null, and is aligned to the width of an
  /// element, which is all that kernels assume; they touch no byte outside the array.
  /// `release`, if not empty, is called once, on any thread, when no work needs the memory any
  /// more. It must not throw.
  static Storage borrowed(const void* data, std::function<void()> release,
                          Accelerator* accelerator = nullptr);

  Storage(Storage&& other) noexcept;
  Storage& operator=(Storage&& other) noexcept;
  ~Storage();

  /// An address in the memory of `accelerator()`, or of the host if that is null.
  std::byte* data() const { return data_; }
  Accelerator* accelerator() const { return lease_ ? lease_->accelerator : nullptr; }
  bool is_borrowed() const { return lease_ && lease_->borrowed; }

 private:
  /// How to return memory that did not come from the host's pool.
  struct Lease {
    Accelerator* accelerator;
    bool borrowed;
    std::function<void()> release;
  };

  Storage(std::byte* data, Lease lease);
  void end_lease() const;

  std::unique_ptr<const Lease> lease_;
  void* block_ = nullptr;
  std::byte* data_ = nullptr;
  std::size_t capacity_ = 0;
};

/// Returns the pool's idle blocks to the system.
void release_pooled_storage();

}  // namespace weft::ir
