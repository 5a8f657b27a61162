// How the threads of a GPU share the points of a nest.
//
// The points are numbered, and dealt out a round at a time to the threads of a block. Neighbouring
// threads take neighbouring points, so that a warp reads and writes whole lines of memory. For a
// reduction several threads, its members, share one point and split its terms.
#pragma once

#include <cstdint>
#include <vector>

#include "backends/src/lower/flat_nest.h"
#include "backends/src/machine/machine.h"

namespace weft::backends::cuda {

inline constexpr int kWarpThreads = kCard.warp_threads;

/// The threads that run a nest: one, a block, or a block for each round.
struct Team {
  int threads = 1;  // a power of two
  bool is_grid = false;
};

/// One digit of a point's number, which counts `step`s along `axis`.
struct Digit {
  int axis = 0;
  std::int64_t radix = 1;
  std::int64_t step = 1;
};

struct Mapping {
  std::vector<Digit> digits;  // the least significant first; serial axes have none
  std::int64_t points = 1;
  std::int64_t rounds = 1;
  /// A point stands for this many along the last axis, which one instruction can load.
  int vector = 1;
  int members = 1;
  bool members_adjacent = true;  // or else as far apart as the block allows
};

/// `alignments` gives the bytes that each pointer is known to be a multiple of.
Mapping choose_mapping(const FlatNest& nest, const Team& team, const Shape& alignments);

/// Whether `vector` elements of the leaf along the last axis are adjacent, and aligned as a whole.
bool is_vector_access(const Node& leaf, int vector, const Shape& alignments);

/// How many threads it can keep busy.
std::int64_t parallelism(const FlatNest& nest);

}  // namespace weft::backends::cuda
