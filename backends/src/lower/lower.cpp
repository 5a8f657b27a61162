#include "backends/src/lower/lower.h"

#include "ir/src/diagnostics.h"

namespace weft::backends {

Plan lower(const ir::GraphPtr&, const Aliases&, const Target&, const CompileOptions&) {
  ir::unreachable("no lowering");
}

}  // namespace weft::backends
