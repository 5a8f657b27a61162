// Algorithms on plain directed graphs. Only networks.cpp pays for Boost.Graph's headers.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/src/core/lists.h"

namespace weft::ir {

struct Arc {
  static constexpr std::int64_t kUncuttable = std::int64_t{1} << 61;

  int from, to;
  std::int64_t capacity = kUncuttable;
};

/// For each node, whether it is on the source's side of the minimum cut nearest to the source.
Mask source_side(int nodes, const std::vector<Arc>& arcs, int source, int sink);

/// For each node, a number that it shares with just those that it is on a cycle with.
std::vector<int> strong_components(int nodes, const std::vector<Arc>& arcs);

}  // namespace weft::ir
