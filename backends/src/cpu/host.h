// The machine that code is generated for.
#pragma once

#include <string>

#include "backends/src/machine/executable.h"
#include "backends/src/machine/machine.h"

namespace weft::backends::cpu {

/// This processor in LLVM's terms, less what a limit takes away.
struct Host {
  std::string triple;
  std::string cpu;
  std::string features;
  Machine machine;
};

const Host& host(IsaLimit limit);

}  // namespace weft::backends::cpu
