// LLVM is not written for exceptions. If one of its allocations fails, it is left half-updated with
// its locks held, and the process crashes or hangs. So it is entered only once it is known to fit.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <tuple>
#include <utility>

namespace weft::backends::cpu {

/// Throws Error unless the process could take so much more memory, on top of what the other live
/// Headrooms were promised. It takes none itself.
class Headroom {
 public:
  explicit Headroom(std::int64_t bytes);
  Headroom(const Headroom&) = delete;
  Headroom& operator=(const Headroom&) = delete;
  ~Headroom();

 private:
  std::int64_t bytes_;
};

/// Whether the process's limits on address space and committed memory leave room for `bytes`.
bool can_map(std::int64_t bytes);

/// Owns an object of LLVM's. Should another thread take the Headroom and LLVM throw after all, the
/// object is leaked, as destroying it half-updated would crash.
template <class T>
class Fragile {
 public:
  explicit Fragile(std::unique_ptr<T> object = std::make_unique<T>())
      : object_(std::move(object)) {}
  Fragile(const Fragile&) = delete;
  Fragile& operator=(const Fragile&) = delete;
  ~Fragile() {
    if (std::uncaught_exceptions() > exceptions_) std::ignore = object_.release();
  }

  T& operator*() const { return *object_; }
  T* operator->() const { return object_.get(); }
  std::unique_ptr<T> take() { return std::move(object_); }

 private:
  std::unique_ptr<T> object_;
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace weft::backends::cpu
