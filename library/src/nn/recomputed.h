#pragma once

#include "ir/src/trace/build.h"

namespace weft::nn {

/// `f()`, of which reverse mode saves only what it captures.
inline Array recomputed(absl::FunctionRef<Array()> f) {
  if (!ir::is_tracing()) return f();
  const ir::Traced whole =
      ir::trace({}, [&](const ir::Arrays& /*none*/) { return ir::Arrays{f()}; });
  return ir::bind({ir::Op::kRemat, {}, {whole.graph}}, whole.captures)[0];
}

}  // namespace weft::nn
