// What pays in tiling. Each back end answers for its own machine. What is legal (fits.h, tile.h)
// and the order in which things run (regions.h) are the same for all.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>

#include "backends/src/passes/survey.h"
#include "ir/src/core/graph.h"

namespace weft::backends {

/// For each operand and result, the axis that is cut, or kShared or kPartial.
struct Fit {
  static constexpr int kShared = -1;
  static constexpr int kPartial = -2;

  AxisList inputs, outputs;
};

inline bool is_loop(const Equation& e) { return e.op == Op::kScan || e.op == Op::kWhile; }
inline bool is_sum(const Equation& e) { return e.op == Op::kReduce || e.op == Op::kDot; }
inline bool asks_any_lane(const Equation& e) {
  return e.op == Op::kReduce && e.as<ir::ReduceAttrs>().any_lane;
}
/// Whether it is a loop that runs until the last of its lanes is done; see Note [Any lane].
inline bool is_ragged(const Equation& e) {
  return e.op == Op::kWhile && e.bodies[0]->equations.size() == 1 &&
         asks_any_lane(e.bodies[0]->equations[0]);
}
inline bool is_routine(const Equation& e) { return e.op == Op::kArgsort || e.op == Op::kComposite; }
/// Whether it adds many windows into a small array, of which each tile could have its own.
inline bool is_histogram(const Graph& graph, const Equation& e) {
  return e.op == Op::kScatter && e.as<ir::IndexAttrs>().add &&
         ir::is_thin(graph.types[e.inputs[0]].size(), graph.types[e.inputs[1]].size());
}
inline bool is_view(const Equation& e) {
  return e.op == Op::kTranspose || e.op == Op::kReshape || e.op == Op::kSlice;
}

/// A graph in which regions are sought.
struct Terrain {
  const Graph& graph;
  bool in_parallel = false;
  /// For each value, whether a loop around has it unchanged in every trip. A product prepares such
  /// an operand once, outside the loop, which cutting it would prevent.
  Mask resident;
  /// Whether it is stored, and too large to stay in cache between one kernel and the next.
  Mask large;
  bool is_step = false;  ///< Of a loop.
  Mask computed;         ///< Whether it is the result of elementwise work, or a reshape of one.
};

/// An equation that could join a region.
struct Joining {
  const Equation& equation;
  const Fit& fit;
  bool is_first;
  std::int64_t added_partial_bytes;
  std::int64_t partial_bytes;  // of the region with it
};

/// A region whose tiles have a length.
struct Tiles {
  std::int64_t length;
  bool in_parallel;
  bool has_bodies, has_only_sums;
  std::int64_t partial_bytes;
  double work;
};

struct Arrangement {
  /// Tiles with partial sums run in at most this many groups, each with sums of its own.
  std::int64_t most_groups = 1;
  std::int64_t most_grouped_bytes = 0;
  bool is_parallel = false;
  bool cuts_tiles = false;  ///< Each is tiled again.
  /// What the tiles leave over is not one more of them, but a program for the whole machine.
  bool rest_is_apart = false;
};

class TilePolicy {
 public:
  TilePolicy() = default;
  TilePolicy(const TilePolicy&) = delete;
  TilePolicy& operator=(const TilePolicy&) = delete;
  virtual ~TilePolicy() = default;

  virtual std::int64_t large_bytes(bool in_parallel) const = 0;
  virtual bool enters_bodies(bool in_parallel) const = 0;

  /// Whether a region is worth starting there, and then worth growing in each direction.
  virtual bool is_seed(const Terrain& terrain, const Equation& equation) const = 0;
  virtual bool grows_backwards(const Equation& seed) const = 0;
  virtual bool grows_forwards(const Equation& seed, std::int64_t partial_bytes) const = 0;

  /// Whether a region takes in all the elementwise work that can share its pass over memory: what
  /// makes its seed's operand for others too, and what reads an array that it reads anyway.
  virtual bool shares_passes() const = 0;
  /// Whether an equation, by itself, is no slower cut than whole. `survey` is of it alone.
  virtual bool may_cut(const Terrain& terrain, const Equation& equation, const Fit& fit,
                       absl::FunctionRef<Survey()> survey) const = 0;
  virtual bool may_join(const Terrain& terrain, const Joining& joining) const = 0;
  /// What it is worth that a sum or a loop has such a value cut along `axis`.
  virtual double merit(const Type& type, int axis) const = 0;

  /// How many of a dimension's `total` entries each tile should have; 0 if tiles would not pay.
  virtual std::int64_t tile_length(const Survey& survey, std::int64_t total) const = 0;
  virtual Arrangement arrange(const Tiles& tiles) const = 0;
};

/// The bytes of a value, counted for less if cutting `axis` leaves runs shorter than a line.
inline double bytes_in_runs(const Type& type, int axis, std::int64_t line_elements) {
  const bool is_short = Type{type.dtype, ir::sublist(type.shape, axis + 1)}.size() < line_elements;
  return static_cast<double>(type.bytes()) / (is_short ? 4 : 1);
}

}  // namespace weft::backends
