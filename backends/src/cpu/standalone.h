#pragma once

// Note [Standalone code]
//
// Code that is exported, or bound for calls that must not allocate, calls nothing of weft's. Sorts
// and composites are generated like everything else, an assertion is a status, and a table that a
// rule captured is one more constant. Kernels are the same as jit's, and so are their results.

#include <string>
#include <vector>

#include "backends/src/cpu/host.h"
#include "backends/src/cpu/interface.h"
#include "ir/src/trace/trace.h"

namespace weft::backends::cpu {

struct Standalone {
  std::string object;
  Interface interface;
  ir::Arrays constants;  // whose memory the interface refers to
  std::int64_t scratch_bytes = 0;
  std::vector<std::string> assertions;  // "FILE:LINE: MESSAGE" of number 1, 2, ...
};

/// `wanted` has the name and the flags. Throws, with its line, for an op that needs the library.
Standalone compile_standalone(const ir::Traced& traced, const Aliases& aliases,
                              CompileOptions options, const Processor& processor, Interface wanted);

}  // namespace weft::backends::cpu
