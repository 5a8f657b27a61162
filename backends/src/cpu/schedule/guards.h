// Work that a vector can skip, because selects would discard it in every lane.
//
// Array code has no branches: a `where` computes both sides, and a loop under vmap steps the lanes
// that have stopped. Yet neighbouring lanes often agree. So a costly part of a formula that only
// one outcome of a condition needs goes behind a test of that condition. No result changes.
#pragma once

#include <vector>

#include "backends/src/lower/flat_nest.h"

namespace weft::backends::cpu {

/// Nodes that all vary alike, and matter only in lanes where `condition` is `outcome`.
struct Guard {
  int condition = -1;
  bool outcome = true;
  std::vector<int> inputs;   ///< What they use from outside. None depends on them.
  std::vector<int> exports;  ///< Those of them that are used outside.
};

struct Guards {
  std::vector<Guard> all;
  std::vector<int> of_node;  ///< Which it is behind, or -1.
};

Guards find_guards(const FlatNest& nest);

}  // namespace weft::backends::cpu
