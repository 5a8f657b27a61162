// Finding the regions of a graph that can run tile by tile.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backends/src/passes/tile_policy.h"
#include "ir/src/core/graph.h"

namespace weft::backends {

/// Some of a graph's equations, as a graph of their own, and the dimension to cut them along.
struct Region {
  Graph graph;
  Vars inputs, outputs;     // in the whole graph; an input that is cut in two ways appears twice
  Var anchor = -1;          // a value of the region that has the dimension,
  int anchor_axis = 0;      // and where
  std::int64_t length = 0;  // of a tile
};

/// One of the two is set.
struct Unit {
  const Equation* equation = nullptr;
  std::optional<Region> region;
};

struct Surroundings {
  Mask resident;  // for each parameter; see Terrain
  bool in_parallel = false;
  bool is_step = false;
};

/// The graph's equations, grouped, in an order in which they can run.
std::vector<Unit> find_regions(const Graph& graph, const Surroundings& around,
                               const TilePolicy& policy);

}  // namespace weft::backends
