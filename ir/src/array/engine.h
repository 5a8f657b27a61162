// All that `ir` and `transforms` ask of the folders after them.
#pragma once

#include <cstdint>

#include "ir/src/array/value.h"
#include "ir/src/core/graph.h"

namespace weft::ir {

struct Engine {
  /// Opens a GPU. Throws Error, saying why, if there is no such device.
  Accelerator& (*gpu)(int index);
  /// Runs one primitive now, on concrete arrays that its shape rule has accepted.
  Arrays (*run_now)(const Primitive& primitive, const Arrays& inputs, const Types& outputs);
  /// The scratch that a graph would have if it were compiled now, for one thread.
  std::int64_t (*planned_scratch)(const GraphPtr& graph);
};

/// The runtime sets it as the library loads.
inline Engine engine{};

}  // namespace weft::ir
