// What an array must know of tracing: which traces are open on this thread.
#pragma once

#include <cstdint>

namespace weft::ir {

struct OpenTrace {
  static inline thread_local OpenTrace* innermost = nullptr;

  std::uint64_t id = 0;
  OpenTrace* outer = innermost;
};

inline bool is_tracing() { return OpenTrace::innermost != nullptr; }

}  // namespace weft::ir
