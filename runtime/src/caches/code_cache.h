// The process's compiled programs, found by what they compute.
#pragma once

#include <weft/jit.h>

#include <cstdint>
#include <memory>
#include <string_view>

#include <absl/functional/function_ref.h>
#include <initializer_list>
#include "backends/src/machine/executable.h"
#include "ir/src/core/graph.h"

namespace weft::runtime {

using ExecutablePtr = std::shared_ptr<const backends::Executable>;

/// Compiles `graph`, unless an equal one was compiled recently in the same way. `cause` says why
/// it is asked for; see watcher.h. The watcher is shown `as_written`, if the graph was made from
/// that.
ExecutablePtr executable_for(const ir::GraphPtr& graph, const backends::Aliases& aliases,
                             Backend backend, const backends::CompileOptions& options,
                             std::string_view cause = {}, const ir::GraphPtr& as_written = nullptr);

/// The same for one of a few programs that the library itself makes, which `key` identifies. It is
/// traced only if it has to be compiled, for one thread of the CPU.
ExecutablePtr standard_program(std::initializer_list<std::int64_t> key,
                               absl::FunctionRef<ir::GraphPtr()> trace,
                               const backends::Aliases& aliases = {});

/// How many programs this process has compiled, for any back end.
std::int64_t compile_count();
/// How many times it has found one compiled already.
std::int64_t code_hit_count();

void clear_executables();

}  // namespace weft::runtime
