// LLVM is not written for exceptions. If one of its allocations fails, it is left half-updated with
// its locks held, and the process crashes or hangs. So it is entered only once it is known to fit.
#pragma once

#include <cstdint>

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

}  // namespace weft::backends::cpu
