// Keeps a carry that a loop updates in place from being copied for the sake of a reshape.
//
// A reshape that merges axes needs them to lie together in memory. So such a carry is carried with
// one axis, which leaves it no layout but row-major, and inner loops and branches take it in that
// form. Where a transpose or a flip has still pulled the axes apart, a gather or a scatter works
// out the place of each element of its windows.
#pragma once

#include "backends/src/machine/vocabulary.h"

namespace weft::backends {

/// Takes a graph with no calls left in it.
GraphPtr align_carries(const GraphPtr& graph);

}  // namespace weft::backends
