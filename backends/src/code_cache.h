// The process's compiled programs, found by what they compute.
#pragma once

#include <weft/jit.h>

#include <cstdint>
#include <memory>

#include "backends/src/executable.h"
#include "ir/src/graph.h"

namespace weft::backends {

using ExecutablePtr = std::shared_ptr<const Executable>;

/// Compiles `graph`, unless an equal one was compiled recently in the same way.
ExecutablePtr executable_for(const ir::GraphPtr& graph, const Aliases& aliases, Backend backend,
                             const CompileOptions& options);

/// How many programs this process has compiled, for any back end.
std::int64_t compile_count();

void clear_executables();

}  // namespace weft::backends
