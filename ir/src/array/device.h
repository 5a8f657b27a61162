// All that the IR knows of back ends.
#pragma once

#include <weft/device.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "ir/src/array/engine.h"
#include "ir/src/array/value.h"
#include "ir/src/core/primitive.h"

namespace weft::ir {

/// A device with memory of its own, which the host cannot address, and one queue of work. Whatever
/// is asked of it happens in the order of asking. Any thread may ask, and it is never destroyed.
class Accelerator {
 public:
  explicit Accelerator(Device device) : device_(device) { any_exists = true; }
  Accelerator(const Accelerator&) = delete;
  Accelerator& operator=(const Accelerator&) = delete;
  virtual ~Accelerator() = default;

  /// Until this is set, everything is on the CPU and nothing need ask where it is.
  static inline std::atomic<bool> any_exists = false;

  Device device() const { return device_; }

  /// It may be dropped while queued work still uses it. Throws Error if it cannot be had.
  virtual Storage allocate(std::int64_t bytes) = 0;
  /// To the start of what `allocate` gave. Has finished with `from` when it returns.
  virtual void upload(std::byte* to, const std::byte* from, std::int64_t bytes) = 0;
  /// Waits for the queue.
  virtual void download(std::byte* to, const std::byte* from, std::int64_t bytes) = 0;
  virtual void copy(std::byte* to, const std::byte* from, std::int64_t bytes) = 0;
  /// Waits for the queue, and throws Error if any of it failed.
  virtual void synchronize() = 0;
  /// Waits for other libraries' queues on the device too, as it must wherever memory is shared with
  /// one. A failure is left for the next call to report.
  virtual void drain() noexcept = 0;

 private:
  Device device_;
};

/// Null for the CPU. Throws Error, saying why, if there is no such device.
inline Accelerator* accelerator_for(Device device) {
  return device.is_cuda() ? &engine.gpu(device.index()) : nullptr;
}

}  // namespace weft::ir
