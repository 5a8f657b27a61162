// The sizes at which the loop passes act. They depend on neither the processor nor the number of
// threads, and so no result does. The defaults were tuned on the benchmarks, on cores with 32 KB of
// first-level and 512 KB of second-level cache. A GPU's follow from its shape, and are not tuned.
#pragma once

#include <cstdint>

namespace weft::backends {

struct Tuning {
  /// A tile is then for one block of threads, and a product of matrices is left whole.
  bool on_gpu = false;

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
  /// Tiles with partial sums run in at most this many groups, whose sums take at most these bytes.
  std::int64_t max_groups = 8;
  std::int64_t max_grouped_bytes = 4 << 20;

  /// Fission leaves shorter scans and smaller products alone, and takes this many steps at a time.
  std::int64_t min_steps = 8;
  double min_product_work = 64;
  std::int64_t max_chunk_steps = 256;
  /// What passes between its stages, in a chunk and of one value in one step.
  std::int64_t chunk_bytes = 128 << 10;
  std::int64_t max_staged_bytes = 16 << 10;
  /// A product with no more rows or terms, about a register tile's, gains from batching over time.
  std::int64_t max_thin_rows = 8;
  std::int64_t max_thin_terms = 32;

  /// On a GPU, the most that one thread does in order: windows of a scatter, elements of an
  /// associative scan, comparisons for a rank. It may do more once there are `many_threads`.
  std::int64_t max_serial_windows = 256;
  std::int64_t max_serial_elements = 64;
  std::int64_t max_serial_comparisons = 128;
  std::int64_t many_threads = 16 << 10;

  static Tuning for_gpu();
  /// The same, but with every pass acting on tiny shapes, for tests.
  Tuning eager() const;
};

}  // namespace weft::backends
