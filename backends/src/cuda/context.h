// One card's context, and the one stream on which all of weft's work for it is queued.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <mutex>

#include "backends/src/cuda/api.h"

namespace weft::backends::cuda {

/// The host never dereferences these, but arrays and plans hold them as pointers.
inline CuPointer on_device(const std::byte* address) {
  return reinterpret_cast<CuPointer>(address);
}

/// The primary context, which is what the CUDA runtime and other libraries in the process use.
/// It is never released: at exit, the driver may be gone before our last static object is.
class Context {
 public:
  explicit Context(CuDevice device);

  /// Makes the context this thread's while it lives, and then restores the caller's.
  class Current {
   public:
    explicit Current(const Context& context);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();
  };

  /// As Current, and keeps out other threads that ask for the same. It is for whatever is not
  /// thread-safe: graphs and cuBLAS. Copies and waits do not need it.
  class Exclusive {
   public:
    explicit Exclusive(Context& context) : lock_(context.mutex_), current_(context) {}

   private:
    std::lock_guard<std::recursive_mutex> lock_;
    Current current_;
  };

  CuStream stream() const { return stream_; }

  void synchronize() const;

  /// Runs `release` under Exclusive, for a destructor. That fails only when the context has been
  /// lost, to a fault that every other call reports or to the process's exit; and then the
  /// resource has gone with it.
  void clean_up(absl::FunctionRef<void()> release) noexcept;

 private:
  CuContext context_ = nullptr;
  CuStream stream_ = nullptr;
  std::recursive_mutex mutex_;
};

}  // namespace weft::backends::cuda
