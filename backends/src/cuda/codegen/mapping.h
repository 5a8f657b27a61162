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
  int vector = 1;  // the most adjacent elements that a thread of a block takes at once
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
  /// A point stands for this many along the last axis, which one instruction can load. If that is
  /// the only axis, what is left over goes one to a thread.
  int vector = 1;
  std::vector<int> term_vectors;  // the same for the terms of each reduction
  int members = 1;
  bool members_adjacent = true;  // or else as far apart as the block allows
  /// If it mends, and this is not -1, a point is a square of this axis and the last, for a block.
  int across = -1;
};

/// `alignments` gives the bytes that each pointer is known to be a multiple of. `within_warps` is
/// for a nest whose large operands will be in registers, and need not be read in whole lines.
Mapping choose_mapping(const FlatNest& nest, const Team& team, const Shape& alignments,
                       bool within_warps = false);

Shape alignments_of(const Launch& launch);

/// Whether `vector` elements of the leaf along its last axis are adjacent, and aligned as a whole.
/// Inside a reduction that is the last axis of the terms.
bool is_vector_access(const Node& leaf, int vector, const Shape& alignments);

/// Enough for 16 bytes of the narrowest array that it reads or writes.
int wanted_vector(const FlatNest& nest);

/// How many of a row's `length` elements each thread of a block takes at once.
int row_vector(const Team& team, std::int64_t length);

/// How many of a node's values one thread sees, at most. They are numbered in the order of its
/// rounds, its turns at the terms, and the lanes of a vector.
std::int64_t slots_of(const FlatNest& nest, const Mapping& mapping, const Node& node);

/// How many threads it can keep busy.
std::int64_t parallelism(const FlatNest& nest);

}  // namespace weft::backends::cuda
