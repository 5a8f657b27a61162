// vmap, from IR to IR.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/src/core/graph.h"

namespace weft::transforms {

/// Where a value's batch axis is, or kShared if every example has the same value.
using BatchAxes = std::vector<int>;
inline constexpr int kShared = -1;

struct Batched {
  ir::GraphPtr graph;
  BatchAxes out_axes;  // wherever the rules left them
};

/// The graph for `size` examples at once, whose parameters have a batch axis at `in_axes`.
/// The examples are the lanes of the axis `name`, if there is one.
Batched batch(const ir::GraphPtr& graph, std::int64_t size, const BatchAxes& in_axes,
              const ir::AxisName& name = {});

}  // namespace weft::transforms
