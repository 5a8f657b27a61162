// Loading object code into this process.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/src/cpu/runtime.h"

namespace weft::backends::cpu {

struct LinkedCode {
  Entry entry = nullptr;
  /// The code is unmapped when the last copy of this goes.
  std::shared_ptr<void> lifetime;
};

/// Links object files with each other and runtime_symbols(). Any number of threads may call this at
/// once.
LinkedCode link(const std::vector<std::string>& files);

}  // namespace weft::backends::cpu
