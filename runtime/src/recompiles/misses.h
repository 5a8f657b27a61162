// What the two caches tell <weft/recompiles.h>. A hit costs a count; all else happens on a miss.
#pragma once

#include <weft/jit.h>

#include <string>
#include <string_view>
#include <vector>

#include "ir/src/core/graph.h"
#include "runtime/src/caches/signature.h"

namespace weft::backends {

/// Counts and reports a trace, and returns its cause: a clause to follow "because". `known` has the
/// signatures of the function's earlier traces, the most recently used last.
std::string note_trace(const detail::JitCall& call, const Signature& signature,
                       const ir::GraphPtr& graph, const std::vector<const Signature*>& known);

/// Reports that `graph` is about to be compiled, or throws if that is forbidden. An op outside jit
/// has no trace to give a `cause`.
void note_compile(const ir::GraphPtr& graph, std::string_view cause);

/// Forgets which program came last from each source line.
void clear_program_history();

}  // namespace weft::backends
