// The sizes at which the loop passes act. They depend on neither the processor nor the number of
// threads, and so no result does. They were tuned on the benchmarks, on cores with 32 KB of
// first-level and 512 KB of second-level cache.
#pragma once

#include <cstdint>

namespace weft::backends {

struct Tuning {
  /// An array this large does not stay in cache between one kernel and the next.
  std::int64_t large_bytes = 256 << 10;
  /// A loop of this many operations, about 30 microseconds of them, is worth a second thread.
  double min_loop_work = 1e6;
  /// How much tiling may add to a region's work, by repeating in each tile what they all share.
  double max_repeated_share = 0.25;

  /// How many elements a tile's widest value should have: in a loop's step, in a region with matrix
  /// products, and in any other region.
  std::int64_t step_elements = 2 << 10;
  std::int64_t product_elements = 32 << 10;
  std::int64_t tile_elements = 8 << 10;
  /// The fewest elements that fill a vector, and the fewest rows that fill a register tile.
  std::int64_t min_elements = 8;
  std::int64_t min_rows = 4;

  /// Fission leaves shorter scans and smaller products alone, and takes this many steps at a time.
  std::int64_t min_steps = 8;
  double min_product_work = 64;
  std::int64_t max_chunk_steps = 256;

  /// Makes every pass act on tiny shapes, for tests.
  static Tuning eager() { return {0, 0, 1e3, 4, 4, 4, 1, 1, 2, 1, 3}; }
};

}  // namespace weft::backends
