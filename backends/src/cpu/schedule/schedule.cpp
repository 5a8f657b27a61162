// Costs here count instructions. The constants were tuned on the benchmarks, on AVX2.
#include "backends/src/cpu/schedule/schedule.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>

namespace weft::backends::cpu {
namespace {

/// Short trips are unrolled up to this, which also helps to predict the loop's exit.
constexpr int kMinLoopCost = 3 * kCpu.call_instructions;
constexpr int kMaxTileRows = 2 * kCpu.register_rows;
constexpr int kMaxTileVectors = 12;
/// An overlap may repeat one point in this many.
constexpr int kOverlapRatio = 32;
constexpr int kMaxAbreast = kCpu.chains / 2;
constexpr int kHorizontalCost = kCpu.lanes;
/// A load or a store, and the shuffles that turn a square or interleave a few rows.
constexpr int kTurningCost = 5, kInterleavingCost = 3;
constexpr int kMaxInterleavedRows = kCpu.lanes / 2;
constexpr int kMaxTransposingCost = kMinLoopCost;
constexpr double kMinThreadedCost = kCpu.dispatch_work() / kCpu.lanes;
/// Taking one more task from a shared counter costs far less than a dispatch.
constexpr double kMinTaskCost = kMinThreadedCost / kCpu.call_instructions;
constexpr int kCachedElements = kCpu.far_bytes / 4 / sizeof(float);
constexpr double kMinTermsToPrefetch = 32;
constexpr std::int64_t kMinStreamedTranspose = 4 * kCpu.far_bytes / sizeof(float);
constexpr std::int64_t kBandElements = 48 << 10;
constexpr std::int64_t kMinBandRows = 96;

/// The direction of vectors: one of the nest's axes, kScalar, or kInnermost reduced axis.
constexpr int kScalar = -1;
constexpr int kInnermost = -2;

class Scheduler {
 public:
  Scheduler(const FlatNest& nest, const Machine& machine) : nest_(nest), machine_(machine) {
    int widest = 4;
    for (const int r : nest.reductions) {
      widest = std::max(widest, ir::byte_width(nest.nodes[r].dtype));
    }
    for (const Node& node : nest.nodes) {
      // A long formula in f64 would not fit in the registers at twice their width.
      if (node.kind == Expr::Kind::kApply && node.dtype == f64 && !ir::info(node.op).exact)
        widest = sizeof(double);
    }
    schedule_.lanes = machine.vector_bytes / widest;
    schedule_.order = ir::range(0, ir::count(nest.shape));
    schedule_.guards = find_guards(nest);
  }

  Schedule run(int threads) {
    for (const int axis : schedule_.order) {
      if (!nest_.serial[axis] && point_cost(axis) <= point_cost(schedule_.vector_axis)) {
        schedule_.vector_axis = axis;
      }
    }
    for (const int r : nest_.reductions) {
      const Node& reduction = nest_.nodes[r];
      const bool along = cost_along(reduction) < cost_across(reduction, schedule_.vector_axis);
      schedule_.reductions.push_back({along ? schedule_.lanes : 1});
    }
    if (schedule_.vector_axis != kScalar) choose_tile();
    for (const int r : nest_.reductions) choose_unrolling(nest_.nodes[r]);
    choose_overlaps();
    choose_tasks(threads);
    return schedule_;
  }

 private:
  static bool varies(const Node& node, int direction) {
    return direction == kInnermost ? node.varies_innermost : node.varies_along(direction);
  }

  bool is_target(const Node& node) const {
    return std::ranges::any_of(nest_.stores, [&](const FlatNest::Store& store) {
      return &nest_.nodes[store.target] == &node;
    });
  }

  bool is_interleaved_store(const Node& node, int axis) const {
    return node.is_leaf() && nest_.reductions.empty() && axis >= 0 &&
           axis == ir::count(nest_.shape) - 2 && !nest_.serial.back() &&
           nest_.shape.back() <= kMaxInterleavedRows && node.strides.back() == 1 &&
           node.strides[axis] == nest_.shape.back() && is_target(node);
  }

  /// Whether a load that leaps could be read along another axis instead.
  bool is_turned(const Node& node) const {
    const int axis = ir::position(node.strides, 1);
    return nest_.reductions.empty() && node.is_stored() && axis >= 0 && !nest_.serial[axis] &&
           !is_target(node);
  }

  /// Of one vector of `node` alone.
  int node_cost(const Node& node, int direction, int lanes) const {
    if (node.kind == Expr::Kind::kApply) return ir::info(node.op).cost;
    if (node.kind != Expr::Kind::kLoad) return node.kind == Expr::Kind::kLiteral ? 0 : 1;
    if (!varies(node, direction)) return 1;
    const std::int64_t stride =
        direction == kInnermost ? node.reduced_strides.back() : node.strides[direction];
    const bool scattered = !node.args.empty() && varies(nest_.nodes[node.args[0]], direction);
    if (!scattered && is_interleaved_store(node, direction)) return kInterleavingCost;
    if (std::abs(stride) == 1 && !scattered) return 1;
    if (is_turned(node)) return kTurningCost;
    // If one side of a copy must leap, let it be the loads, which `block_transposes` can help.
    return 2 * lanes + (lanes > 1 && nest_.reductions.empty() && is_target(node) ? 1 : 0);
  }

  /// Of one vector of the terms of reduction number `reduction`, or with -1, of the rest of the
  /// nest.
  int vector_cost(int reduction, int direction, std::int64_t length) const {
    const auto lanes = static_cast<int>(std::min<std::int64_t>(length, schedule_.lanes));
    int cost = 0;
    for (const Node& node : nest_.nodes) {
      // What is the same for every term, such as a window's offset, leaves the loop.
      const bool hoisted =
          reduction >= 0 && node.axes == 0 && !node.varies_innermost && !node.is_reduction();
      if (node.reduction == reduction && !hoisted) cost += node_cost(node, direction, lanes);
    }
    return cost;
  }

  double element_cost(int reduction, int direction, std::int64_t length) const {
    return vector_cost(reduction, direction, length) *
           static_cast<double>(ceil_div(length, schedule_.lanes)) / static_cast<double>(length);
  }

  std::int64_t length_of(int axis) const { return axis == kScalar ? 1 : nest_.shape[axis]; }
  static double terms(const Node& reduction) {
    return static_cast<double>(product(reduction.extents));
  }

  double cost_across(const Node& reduction, int axis) const {
    return terms(reduction) * element_cost(reduction.reduction, axis, length_of(axis));
  }

  double cost_along(const Node& reduction) const {
    return terms(reduction) *
               element_cost(reduction.reduction, kInnermost, reduction.extents.back()) +
           kHorizontalCost;
  }

  double point_cost(int axis) const {
    double cost = element_cost(-1, axis, length_of(axis));
    for (const int r : nest_.reductions) {
      cost += std::min(cost_across(nest_.nodes[r], axis), cost_along(nest_.nodes[r]));
    }
    return cost;
  }

  int term_cost(const Node& reduction) const {
    return schedule_.reductions[reduction.reduction].lanes > 1
               ? vector_cost(reduction.reduction, kInnermost, reduction.extents.back())
               : vector_cost(reduction.reduction, schedule_.vector_axis,
                             length_of(schedule_.vector_axis));
  }

  bool has_long_chain(const Node& reduction) const {
    return std::ranges::any_of(nest_.nodes, [&](const Node& node) {
      return node.reduction == reduction.reduction && node.kind == Expr::Kind::kApply &&
             ir::info(node.op).cost > ir::kCheapCost;
    });
  }

  /// With 16 lanes to a register, LLVM spends more on joining and splitting the masks of several
  /// than short chains gain by being interleaved.
  bool has_wide_masks() const {
    bool masks = false;
    for (const Node& node : nest_.nodes) {
      if (node.kind != Expr::Kind::kApply) continue;
      if (ir::info(node.op).cost > ir::kCheapCost) return false;
      masks |=
          node.op == ScalarOp::kScale || node.op == ScalarOp::kUnscale || node.dtype == boolean;
    }
    return masks && machine_.vector_bytes == kCpu.line_bytes;
  }

  void choose_tile() {
    const int lanes = schedule_.lanes;
    if (nest_.reductions.empty()) {
      const int cost = vector_cost(-1, schedule_.vector_axis, length_of(schedule_.vector_axis));
      schedule_.width = schedule_.piece = lanes * (cost <= kCpu.loop_instructions ? 4 : 2);
      if (has_wide_masks()) schedule_.width = 2 * (schedule_.piece = lanes);
      // So many results are chains enough, and a second vector of each would spill.
      if (ir::count(nest_.stores) >= 2 * kCpu.chains) schedule_.width = schedule_.piece = lanes;
      const auto interleaved = [&](const Node& node) {
        return is_interleaved_store(node, schedule_.vector_axis);
      };
      if (std::any_of(nest_.nodes.begin(), nest_.nodes.end(), interleaved)) {
        schedule_.interleaves = true;
        schedule_.row_axis = schedule_.vector_axis + 1;
        schedule_.rows = static_cast<int>(nest_.shape.back());
        schedule_.width = schedule_.piece = lanes * (cost <= kMaxTransposingCost ? 1 : 2);
      } else if (cost <= kMaxTransposingCost) {
        block_transposes();
      }
      if (schedule_.row_axis < 0) find_windows();
      if (cost <= 2 * kCpu.loop_instructions && !schedule_.transposes) line_up_hashes();
      return;
    }
    int cost = 0;
    bool along = false;
    for (const int r : nest_.reductions) {
      cost = std::max(cost, term_cost(nest_.nodes[r]));
      along |= schedule_.reductions[nest_.nodes[r].reduction].lanes > 1;
    }
    const int most = std::max(kCpu.loop_instructions / cost, 1);
    if (along) {
      const auto results = static_cast<unsigned>(std::min({most, lanes, kCpu.chains}));
      schedule_.width = schedule_.piece = static_cast<int>(std::bit_floor(results));
    } else {
      schedule_.piece = 4 * lanes;
      choose_row_axis();
      choose_register_tile(most);
      if (schedule_.row_axis >= 0) order_product();
    }
  }

  void line_up_hashes() {
    const int vectors = std::max(kMaxAbreast / schedule_.rows, 1);
    const int width = vectors * machine_.vector_bytes / ir::byte_width(u32);
    if (schedule_.rows == 1 && (width <= schedule_.piece || product(nest_.shape) < kCachedElements))
      return;
    for (int i = 0; i < ir::count(nest_.nodes); ++i) {
      const Node& node = nest_.nodes[i];
      if (node.kind == Expr::Kind::kApply && node.op == ScalarOp::kThreefry &&
          node.varies_along(schedule_.vector_axis) && schedule_.guards.of_node[i] < 0)
        schedule_.abreast.push_back(i);
    }
    if (schedule_.abreast.empty()) return;
    schedule_.width = width;
    schedule_.piece = std::min(schedule_.piece, width);
  }

  void find_windows() {
    const int axis = schedule_.vector_axis - 1;
    if (axis < 0 || length_of(axis) < kCpu.long_run || length_of(axis + 1) < kCpu.line_elements() ||
        length_of(axis + 1) > kCpu.long_run)
      return;
    for (const Node& node : nest_.nodes) {
      if (node.kind == Expr::Kind::kLoad && !node.is_stored() &&
          nest_.nodes[node.args[0]].varies_along(axis))
        schedule_.windows_axis = axis;
    }
  }

  /// A load that is contiguous along another axis gets a square tile, which is turned in registers.
  void block_transposes() {
    for (const Node& node : nest_.nodes) {
      if (!is_turned(node) || std::abs(node.strides[schedule_.vector_axis]) <= 1) continue;
      const int axis = ir::position(node.strides, 1);
      const int side = machine_.vector_bytes / std::max(ir::byte_width(node.dtype), 4);
      const auto rows = static_cast<unsigned>(std::min<std::int64_t>(length_of(axis), side));
      const bool is_dense = node.strides[schedule_.vector_axis] == rows && rows < kMaxTileRows;
      schedule_.transposes = true;
      schedule_.row_axis = axis;
      schedule_.rows = static_cast<int>(is_dense ? rows : std::bit_floor(rows));
      schedule_.width = schedule_.piece = side;
    }
    if (schedule_.row_axis < 0 || product(nest_.shape) < kMinStreamedTranspose) return;
    // From memory, the loads run on along their rows, and the lines to be stored are fetched ahead.
    if (schedule_.row_axis < schedule_.vector_axis) {
      std::swap(schedule_.order[schedule_.row_axis], schedule_.order[schedule_.vector_axis]);
    }
    schedule_.width = std::max<int>(schedule_.piece, kCpu.line_elements());
    schedule_.prefetches_tile = true;
    schedule_.rows_ahead = 2 * schedule_.rows;
  }

  /// The longest axis along which a vector that the terms load stays the same.
  void choose_row_axis() {
    for (const Node& node : nest_.nodes) {
      if (node.reduction < 0 || node.kind != Expr::Kind::kLoad ||
          !node.varies_along(schedule_.vector_axis))
        continue;
      for (const int axis : schedule_.order) {
        if (!node.varies_along(axis) && !nest_.serial[axis] &&
            length_of(axis) >= length_of(schedule_.row_axis)) {
          schedule_.row_axis = axis;
        }
      }
    }
  }

  void choose_register_tile(int most_accumulators) {
    const std::int64_t all_rows = length_of(schedule_.row_axis);
    const std::int64_t all_vectors = ceil_div(length_of(schedule_.vector_axis), schedule_.lanes);
    // A vector from the second level of cache takes as long as several multiply-adds.
    const double factor_bytes = terms(nest_.nodes[nest_.reductions[0]]) *
                                static_cast<double>(all_vectors * machine_.vector_bytes);
    const std::int64_t fetch =
        factor_bytes > kCpu.near_bytes && all_rows > 1 ? kCpu.register_rows : 1;
    const auto tile_cost = [&](std::int64_t rows, std::int64_t vectors) {
      // Bound by multiply-adds, by loads or by latency; and of equals, fewer loads are better.
      const std::int64_t bound =
          std::max({std::max(rows, fetch) * vectors, rows + vectors, std::int64_t{kCpu.chains}});
      return rows * vectors == 0 ? 0 : 8 * bound + rows + vectors;
    };
    std::int64_t best = std::numeric_limits<std::int64_t>::max();
    for (int rows = 1; rows <= std::min<std::int64_t>(all_rows, kMaxTileRows); ++rows) {
      for (int vectors = 1; vectors <= std::min<std::int64_t>(all_vectors, kMaxTileVectors);
           ++vectors) {
        const int registers = rows * vectors + (rows > 1 ? vectors : 0) + 1;
        if (registers > machine_.vector_registers || rows * vectors > most_accumulators) break;
        const auto band_cost = [&](std::int64_t r) {
          return all_vectors / vectors * tile_cost(r, vectors) +
                 tile_cost(r, all_vectors % vectors);
        };
        const std::int64_t cost = all_rows / rows * band_cost(rows) + band_cost(all_rows % rows);
        if (cost >= best) continue;
        best = cost;
        schedule_.rows = rows;
        schedule_.width = vectors * schedule_.lanes;
      }
    }
  }

  /// A wide factor that does not stay in cache is read once, a few columns at a time, by all the
  /// rows.
  void order_product() {
    const auto columns = static_cast<double>(length_of(schedule_.vector_axis));
    const double depth = terms(nest_.nodes[nest_.reductions[0]]);
    const bool columns_outside = columns * depth > kCachedElements;
    if (columns_outside == (schedule_.row_axis < schedule_.vector_axis)) {
      std::swap(schedule_.order[schedule_.row_axis], schedule_.order[schedule_.vector_axis]);
    }
    const double results = columns * static_cast<double>(length_of(schedule_.row_axis));
    schedule_.prefetches_tile =
        (columns_outside || results >= kCachedElements) && depth >= kMinTermsToPrefetch;
  }

  void choose_unrolling(const Node& reduction) {
    ReductionSchedule& mine = schedule_.reductions[reduction.reduction];
    const std::int64_t width =
        std::min<std::int64_t>(schedule_.width, length_of(schedule_.vector_axis));
    const auto chains = static_cast<int>(
        schedule_.rows * (mine.lanes > 1 ? width : ceil_div(width, schedule_.lanes)));
    const int cost = chains * term_cost(reduction);
    const std::int64_t steps = std::max<std::int64_t>(reduction.extents.back() / mine.lanes, 1);
    mine.groups = std::max(std::min(kCpu.chains / chains, kCpu.loop_instructions / cost), 1);
    mine.groups = static_cast<int>(std::min<std::int64_t>(mine.groups, ceil_div(steps, 2)));
    mine.repeat = std::max(kMinLoopCost / (cost * mine.groups), 1);
    if (mine.lanes == 1 || !has_long_chain(reduction)) return;
    mine.abreast = chains == 1 ? kMaxAbreast : kMaxAbreast / 2;
    mine.groups = static_cast<int>(std::bit_floor(static_cast<unsigned>(mine.groups)));
    mine.repeat = std::max(mine.repeat, mine.abreast / mine.groups);
  }

  bool reads_what_it_writes() const {
    const std::vector<Node> used = ir::filter(nest_.nodes, used_values(nest_));
    return std::ranges::any_of(nest_.stores, [&](const FlatNest::Store& store) {
      const int written = nest_.nodes[store.target].pointer;
      return std::ranges::any_of(used, [&](const Node& x) {
        return x.kind == Expr::Kind::kLoad &&
               (x.pointer == written || (nest_.may_alias[x.pointer] && nest_.may_alias[written]));
      });
    });
  }

  void choose_overlaps() {
    schedule_.overlaps = Mask(nest_.shape.size());
    const auto scatters = [&](const FlatNest::Store& store) {
      return !nest_.nodes[store.target].is_stored();
    };
    const int axis = schedule_.vector_axis;
    if (axis == kScalar || std::ranges::any_of(nest_.stores, scatters) ||
        (nest_.reductions.empty() &&
         vector_cost(-1, axis, length_of(axis)) <= kCpu.call_instructions))
      return;
    // An edge too is computed a whole `unit` at a time.
    const auto repeats_little = [&](int along, int unit) {
      const std::int64_t tile = schedule_.tile_length(along), edge = length_of(along) % tile;
      return edge > 0 && length_of(along) > tile &&
             (tile - edge) / unit * unit * kOverlapRatio <= length_of(along);
    };
    const bool is_along =
        std::ranges::any_of(schedule_.reductions, [](const auto& r) { return r.lanes > 1; });
    schedule_.overlaps[axis] =
        repeats_little(axis, is_along ? 1 : schedule_.lanes) && !reads_what_it_writes();
    if (schedule_.row_axis >= 0)
      schedule_.overlaps[schedule_.row_axis] = repeats_little(schedule_.row_axis, 1);
  }

  /// Where every few columns pass over all the rows of a product, how many bands of rows would each
  /// stay in cache meanwhile.
  std::int64_t bands_of_rows() const {
    if (nest_.reductions.empty() || schedule_.row_axis < 0 ||
        ir::position(schedule_.order, schedule_.row_axis) <
            ir::position(schedule_.order, schedule_.vector_axis)) {
      return 1;
    }
    const std::int64_t depth = product(nest_.nodes[nest_.reductions[0]].extents);
    return length_of(schedule_.row_axis) / std::max(kBandElements / depth, kMinBandRows);
  }

  void choose_tasks(int threads) {
    double cost = static_cast<double>(product(nest_.shape)) * point_cost(schedule_.vector_axis);
    // Many processors run the widest vectors as two halves, and their caches give no more for them.
    if (machine_.vector_bytes == kCpu.line_bytes) cost *= 2;
    // The rows share their loads.
    if (!nest_.reductions.empty()) cost /= std::min(schedule_.rows, 3);
    // What the core's own caches cannot hold comes at about a quarter of a vector for each
    // instruction.
    const NestWork moved = work(nest_);
    if (const std::int64_t bytes = moved.bytes_read + moved.bytes_written; bytes > kCpu.far_bytes)
      cost = std::max(cost, 4 * static_cast<double>(bytes) / (kCpu.lanes * sizeof(float)));
    Shape& parts = schedule_.parts;
    parts.assign(nest_.shape.size(), 1);
    const auto tiles = [&](int axis) { return nest_.shape[axis] / schedule_.tile_length(axis); };
    if (const std::int64_t bands = bands_of_rows(); bands > 1) parts[schedule_.row_axis] = bands;
    if (threads == 1 || cost < kMinThreadedCost) return;
    // Each part of a scatter passes over all its indices.
    const bool scatters = ir::contains(nest_.serial, true);
    const auto wanted = static_cast<std::int64_t>(
        std::min(cost / kMinTaskCost,
                 static_cast<double>(threads * (scatters ? 1 : kCpu.tasks_per_worker))));
    for (const int axis : schedule_.order) {
      if (product(parts) >= wanted && product(parts) % threads == 0) return;
      if (nest_.serial[axis] || nest_.may_collide[axis]) continue;
      const std::int64_t others = product(parts) / parts[axis];
      parts[axis] =
          std::clamp(ceil_div(wanted, others), parts[axis], std::max(tiles(axis), parts[axis]));
      if (product(parts) >= wanted) return;
    }
  }

  const FlatNest& nest_;
  const Machine& machine_;
  Schedule schedule_;
};

}  // namespace

Schedule choose_schedule(const FlatNest& nest, const Machine& machine, int threads) {
  return Scheduler(nest, machine).run(threads);
}

}  // namespace weft::backends::cpu
