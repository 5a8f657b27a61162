// Which results of a body are one of its parameters, changed by scatters at most.
//
// A carry that is its own parameter can become a const. And under a mask, a scatter into a batched
// array leaves its idle lanes alone (Note [Idle lanes]), so a result that is only scattered into
// already equals its parameter there, and need not be selected against it.
#pragma once

#include <vector>

#include "ir/src/graph.h"

namespace weft::transforms {

struct Source {
  int param = -1;        // or -1 for a value that is computed in any other way
  bool written = false;  // if not, the result is the parameter itself
};

/// The source of each result, seen through calls, loops and branches.
std::vector<Source> sources(const ir::Graph& body);

/// The source of each result on which all the branches agree.
std::vector<Source> common_sources(const std::vector<ir::GraphPtr>& branches);

}  // namespace weft::transforms
