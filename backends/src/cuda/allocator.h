// Device memory, kept for reuse: cuMemAlloc is slow, and cuMemFree waits for the whole card.
//
// All work is on one stream, so a block may be handed out again as soon as it is given back: its
// next user is queued behind its last. Among equal blocks the lowest address goes first, so that a
// loop of calls soon repeats its addresses, which is what lets it replay CUDA graphs.
#pragma once

#include <absl/container/btree_map.h>

#include <atomic>
#include <compare>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "backends/src/cuda/context.h"

namespace weft::backends::cuda {

class Allocator {
 public:
  struct Block {
    std::int64_t bytes = 0;
    CuPointer start = 0;  // aligned to 256 bytes

    auto operator<=>(const Block&) const = default;
  };

  /// Beyond `max_idle_bytes` and the largest idle block, those idle longest are freed.
  Allocator(Context& context, std::int64_t max_idle_bytes)
      : context_(context), max_idle_bytes_(max_idle_bytes) {}

  /// Nothing if the card has no room, even after the idle blocks are freed.
  std::optional<Block> take(std::int64_t bytes);
  void give(Block block);
  void release_idle();

  /// Makes a call that needs memory, and if it fails, once more after `release_idle`. cuBLAS has
  /// several ways to say that there was none.
  void call_with_room(const auto& call, auto... args) {
    call.check(attempt_with_room(call, args...));
  }

  std::int64_t bytes_in_use() const { return bytes_in_use_; }
  /// Changes whenever memory is freed, after which an old address may be a new allocation's.
  std::uint64_t generation() const { return generation_; }

 private:
  Status attempt_with_room(const auto& call, auto... args) {
    const Status status = call.attempt(args...);
    if (status == 0) return status;
    release_idle();
    return call.attempt(args...);
  }

  std::optional<Block> take_idle(std::int64_t bytes);
  std::vector<Block> evict_down_to(std::int64_t bytes, std::size_t blocks);
  void free(const std::vector<Block>& blocks);

  Context& context_;
  std::int64_t max_idle_bytes_;
  std::atomic<std::int64_t> bytes_in_use_ = 0;
  std::atomic<std::uint64_t> generation_ = 0;

  std::mutex mutex_;  // guards what follows, and is never held during a call to the driver
  absl::btree_map<Block, std::uint64_t> idle_since_;
  absl::btree_map<std::uint64_t, Block> idle_by_age_;
  std::uint64_t clock_ = 0;
  std::int64_t idle_bytes_ = 0;
};

}  // namespace weft::backends::cuda
