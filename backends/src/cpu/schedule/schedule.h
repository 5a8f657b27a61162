// How a CPU walks a nest.
//
// The nest is covered by tiles, each `rows` by `width` points that are held in vector registers.
// For elementwise work that is only unrolling. For a reduction the tile is the accumulators; one
// whose operands are each shared along one side of the tile is a matrix product's micro-kernel.
#pragma once

#include <cstdint>
#include <vector>

#include "backends/src/cpu/schedule/guards.h"
#include "backends/src/lower/flat_nest.h"
#include "backends/src/machine/machine.h"

namespace weft::backends::cpu {

struct ReductionSchedule {
  /// Above 1, vectors run along the last reduced axis instead of the tile, and are summed at the
  /// end.
  int lanes = 1;
  int groups = 1;  // independent accumulators for each result, to hide latency
  int repeat = 1;  // terms that each takes in one trip of the innermost loop
  /// Vectors of terms that are computed as one value, so that their long chains interleave.
  int abreast = 1;
};

struct Schedule {
  int lanes = 1;  // of one register
  int vector_axis = -1;
  int width = 1;
  int piece = 1;  // the most lanes in one value; several registers' worth interleaves their chains
  /// Nodes that are one value for the whole tile all the same: a hash is a long chain that needs
  /// few registers.
  std::vector<int> abreast;
  int row_axis = -1;
  int rows = 1;
  /// The rows are a whole short last axis, so stores can interleave them instead of scattering
  /// lanes.
  bool interleaves = false;
  bool transposes = false;  // some load runs along the rows
  int windows_axis = -1;    // along which a gather or a scatter leaps from one run to another
  /// Before each tile's sums, a large product fetches what it will read and write after them.
  bool prefetches_tile = false;
  int rows_ahead = 0;  // a large transpose fetches a later tile instead
  Shape leads;     // for each pointer, the bytes from a tile to what a later step will want, or 0
  AxisList order;  // of the loops, from the outermost
  Shape parts;     // into which each axis is cut; a task takes one part of each
  /// For each axis, whether its last tile is a whole one too, moved back over the one before. That
  /// repeats a little work, and spares the code for an edge. Repeated rows are not stored again.
  Mask overlaps;
  std::vector<ReductionSchedule> reductions;
  Guards guards;

  int tile_length(int axis) const {
    return axis == vector_axis ? width : axis == row_axis ? rows : 1;
  }
};

/// Only the division into tasks depends on `threads`, and no result depends on that.
Schedule choose_schedule(const FlatNest& nest, const Machine& machine, int threads);

}  // namespace weft::backends::cpu
