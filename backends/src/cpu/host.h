// The machines that code is generated for.
#pragma once

#include <string>

#include "backends/src/machine/executable.h"
#include "backends/src/machine/machine.h"

namespace llvm {
class Target;
}

namespace weft::backends::cpu {

/// A processor in LLVM's terms.
struct Processor {
  std::string triple;
  std::string cpu;
  std::string features;
  Machine machine;
};

/// This one, less what a limit takes away.
const Processor& host(IsaLimit limit);

/// An empty triple is this machine's, and an empty `cpu` is the oldest of its family. "native" is
/// `host(limit)`. Throws for a name that is not known.
Processor find_processor(const std::string& triple, const std::string& cpu, IsaLimit limit);

const llvm::Target& llvm_target(const std::string& triple);

}  // namespace weft::backends::cpu
