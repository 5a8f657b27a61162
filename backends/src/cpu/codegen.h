// From a plan to relocatable object code.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backends/src/cpu/host.h"
#include "backends/src/cpu/interface.h"
#include "backends/src/cpu/runtime.h"
#include "backends/src/machine/executable.h"
#include "backends/src/plan/plan.h"

namespace weft::backends::cpu {

struct ObjectCode {
  std::vector<std::string> files;  // to be linked together
  /// What the code's calls of call_host refer to.
  std::vector<HostFunction> host_functions;
  std::int64_t arena_bytes = 0;
};

/// Works on up to `options.threads` threads. Any number of threads may call it at once.
ObjectCode generate_code(const Plan& plan, const CompileOptions& options);

/// One object file that defines the interface's functions, and no other symbol.
std::string standalone_object(const Plan& plan, const CompileOptions& options,
                              const Processor& processor, const Interface& interface);

/// The code of `generate_code`, as the text of one module.
std::string llvm_listing(const Plan& plan, const CompileOptions& options);
std::string assembly_listing(const Plan& plan, const CompileOptions& options);

}  // namespace weft::backends::cpu
