// What the caches of traces and of code tell <weft/recompiles.h>.
#pragma once

#include <weft/jit.h>

#include <string>
#include <string_view>
#include <vector>

#include "ir/src/trace/trace.h"
#include "runtime/src/caches/signature.h"

namespace weft::runtime {

struct Watcher {
  /// Returns the cause of a new trace: a clause to follow "because". `known` has the signatures of
  /// the function's earlier traces, the most recently used last.
  std::string (*traced)(const detail::JitCall& call, const Signature& signature,
                        const ir::GraphPtr& graph, const std::vector<const Signature*>& known);
  /// Throws if the trace is found to be stale.
  void (*reusing)(const ir::Traced& kept, detail::FlatCall& call);
  /// Throws if compiling is forbidden. An op outside jit has no trace to give a `cause`.
  void (*compiling)(const ir::GraphPtr& graph, std::string_view cause);
  void (*cleared)();
};

/// It is set as the library loads.
inline Watcher watcher{};

}  // namespace weft::runtime
