#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>

#include "ir/src/core/graph.h"

namespace weft::ir {

/// A thread-safe map that keeps at least the `capacity` most recently used entries, and at most
/// twice as many: when the young generation is full, it replaces the old one.
template <class T>
class RecentCache {
 public:
  explicit RecentCache(std::size_t capacity) : capacity_(capacity) {}

  /// The entry for `key`, made by `make` if need be. No lock is held while it runs, so two threads
  /// may both make one.
  template <class Make>
  std::shared_ptr<const T> get(const Fingerprint& key, Make&& make) {
    std::shared_ptr<const T> entry;
    {
      const std::lock_guard lock(mutex_);
      if (const auto found = young_.find(key); found != young_.end()) return found->second;
      if (const auto found = old_.find(key); found != old_.end()) entry = found->second;
    }
    if (!entry) entry = make();
    Map evicted;  // destroyed after the lock is released
    const std::lock_guard lock(mutex_);
    if (young_.size() >= capacity_) evicted = std::exchange(old_, std::exchange(young_, {}));
    return young_.emplace(key, std::move(entry)).first->second;
  }

  void clear() {
    std::pair<Map, Map> evicted;
    const std::lock_guard lock(mutex_);
    evicted = {std::exchange(young_, {}), std::exchange(old_, {})};
  }

 private:
  using Map = absl::flat_hash_map<Fingerprint, std::shared_ptr<const T>>;

  std::size_t capacity_;
  std::mutex mutex_;
  Map young_, old_;
};

}  // namespace weft::ir
