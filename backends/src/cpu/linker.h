// Loading object code into this process.
#pragma once

#include <memory>
#include <string_view>

#include "backends/src/cpu/runtime.h"

namespace weft::backends::cpu {

struct LinkedCode {
  Entry entry = nullptr;
  /// The code is unmapped when the last copy of this goes.
  std::shared_ptr<void> lifetime;
};

/// Links `object` against runtime_symbols(). Any number of threads may call this at once.
LinkedCode link(std::string_view object);

}  // namespace weft::backends::cpu
