#pragma once

#include <weft/api.h>

#include <stdexcept>

namespace weft {

/// A place in the user's source. As a default argument, `Location::here()` is the call site.
struct Location {
  const char* file = nullptr;
  int line = 0;

  static constexpr Location here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

/// Every mistake is reported as an Error: "FILE:LINE: OP: what is wrong, and what to do".
/// The library stays usable afterwards.
class WEFT_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace weft
