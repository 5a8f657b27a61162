#include "backends/src/cuda/codegen/policy.h"

#include <algorithm>

#include "backends/src/machine/machine.h"
#include "backends/src/machine/work.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/analysis/holds.h"

namespace weft::backends::cuda {
namespace {

/// How often separate kernels would take a softmax or a norm through memory.
constexpr double kUnfusedPasses = 3;

/// A row of this many elements gives each thread of a warp a vector, and can be a tile by itself.
constexpr std::int64_t kLongRow = std::int64_t{4} * kCard.warp_threads;

/// Roughly, how many kernels the graph would take if each had the whole card.
double launches(const Graph& graph) {
  double total = 1;
  for (const Equation& equation : graph.equations) {
    for (const GraphPtr& body : equation.bodies) total += trips(equation) * launches(*body);
    total += is_sum(equation) || equation.op == Op::kScatter ? 1 : 0;
  }
  return total;
}

/// Whether some reduction is spread again over the elements, which takes a second pass over them.
bool reuses_a_sum(const Graph& graph) {
  Mask summed(graph.types.size());
  for (const Equation& equation : graph.equations) {
    const bool follows = ir::contains(ir::pick(summed, equation.inputs), true);
    if (follows && equation.op == Op::kBroadcast) return true;
    for (const Var v : equation.outputs) summed[v] = follows || is_sum(equation);
  }
  return false;
}

/// Whether it both reduces long rows and writes them, which separate kernels would each read.
bool sums_and_writes(const Survey& survey) {
  const Graph& graph = survey.graph;
  const auto is_written = [&](const Equation& e) {
    return e.op == Op::kReduce && std::ranges::any_of(graph.result_types(), [&](const Type& type) {
             return type.shape == graph.types[e.inputs[0]].shape;
           });
  };
  return survey.widest_outside >= kLongRow && std::ranges::any_of(graph.equations, is_written);
}

/// Whether one kernel of so many tiles beats kernels as wide as the card.
bool beats_launches(const Survey& survey, std::int64_t tiles) {
  const double all = work(survey.graph);
  const double each =
      survey.repeated_work + (all - survey.repeated_work) / static_cast<double>(tiles);
  const double passes = has_bodies(survey.graph) ? 1 : kUnfusedPasses;
  return each * static_cast<double>(ceil_div(tiles, kCard.workers)) <=
         launches(survey.graph) * kCard.dispatch_work() + passes * all / kCard.workers;
}

class BlockTiles final : public TilePolicy {
 public:
  explicit BlockTiles(bool eager) : eager_(eager) {}

  // Inside a tile, two long rows are worth taking apart.
  std::int64_t large_bytes(bool in_parallel) const override {
    return eager_ ? 1 : in_parallel ? 2 * kLongRow * 4 : kCard.far_bytes / 2;
  }
  bool enters_bodies(bool in_parallel) const override { return !in_parallel; }

  bool is_seed(const Terrain& terrain, const Equation& equation) const override {
    if (!is_loop(equation)) return equation.op == Op::kReduce && terrain.large[equation.inputs[0]];
    return eager_ || terrain.in_parallel || work(terrain.graph, equation) >= kCard.dispatch_work();
  }

  bool shares_passes() const override { return true; }

  // What lies around a loop is faster on the whole card than in the loop's few blocks.
  bool grows_backwards(const Equation& seed) const override { return !is_loop(seed); }
  bool grows_forwards(const Equation& seed, std::int64_t /*partial_bytes*/) const override {
    return !is_loop(seed);
  }

  // A product of matrices is left whole, for cuBLAS, and attention for its own kernels.
  bool may_cut(const Terrain& /*terrain*/, const Equation& equation, const Fit& /*fit*/,
               absl::FunctionRef<Survey()> /*survey*/) const override {
    return equation.op != Op::kDot && !ir::holds(equation, Op::kComposite);
  }

  // Tiles within tiles join the grid, so nothing may follow them. With sums to keep they take
  // turns instead, which suits rows and not loops.
  bool may_join(const Terrain& terrain, const Joining& joining) const override {
    const bool all_cut =
        std::ranges::all_of(joining.fit.outputs, [](int axis) { return axis >= 0; });
    const bool may_sum = !terrain.in_parallel || !has_bodies(terrain.graph);
    return (all_cut || may_sum) && (joining.is_first || !is_loop(joining.equation)) &&
           joining.partial_bytes <= kCard.cache_bytes / (kCard.workers / 4);
  }

  // A dimension too short to fill the card counts for less.
  double merit(const Type& type, int axis) const override {
    return bytes_in_runs(type, axis, kCard.line_elements()) *
           static_cast<double>(std::min(type.shape[axis], busy_blocks()));
  }

  std::int64_t tile_length(const Survey& survey, std::int64_t total) const override {
    if (!has_bodies(survey.graph) && !reuses_a_sum(survey.graph) && !sums_and_writes(survey))
      return 0;
    const std::int64_t wanted =
        has_bodies(survey.graph) ? for_a_loop(survey, total) : for_rows(survey);
    const std::int64_t length = even_chunk(total, std::clamp<std::int64_t>(wanted, 1, total / 2));
    return beats_launches(survey, ceil_div(total, length)) ? length : 0;
  }

  // Tiles within tiles cannot join the grid if there are sums to keep.
  Arrangement arrange(const Tiles& tiles) const override {
    return {.most_groups = tiles.in_parallel ? 1 : busy_blocks(),
            .most_grouped_bytes = kCard.cache_bytes,
            .is_parallel = true,
            .cuts_tiles = tiles.length == 1 && (tiles.partial_bytes == 0 || !tiles.has_bodies),
            .rest_is_apart = true};
  }

 private:
  std::int64_t lanes() const { return eager_ ? 1 : kCard.lanes; }
  std::int64_t busy_blocks() const { return eager_ ? 8 : kCard.busy_tasks(); }

  /// One example, unless there are very many, too wide for a thread and too narrow for a block.
  std::int64_t for_a_loop(const Survey& survey, std::int64_t total) const {
    if (total <= 4 * kCard.busy_tasks() || survey.widest_in_loop <= lanes()) return 1;
    return (eager_ ? 4 : kCard.small_block()) / survey.widest_in_loop;
  }

  /// A few elements for each thread; and of columns, enough for adjacent threads to read together.
  std::int64_t for_rows(const Survey& survey) const {
    const std::int64_t length =
        survey.widest_outside >= kLongRow
            ? 1
            : (eager_ ? 4 : 4 * kCard.threads_per_worker) / survey.widest_outside;
    return survey.widest_strided >= kCard.small_block() ? std::max(length, lanes()) : length;
  }

  bool eager_;
};

}  // namespace

std::unique_ptr<TilePolicy> tile_policy(bool eager) { return std::make_unique<BlockTiles>(eager); }

// Each chunk costs launches, so chunks are as long as memory allows.
FissionLimits fission_limits(bool eager) {
  constexpr std::int64_t kThin = 8 * kCard.workers;
  const FissionLimits limits{.min_steps = 2 * kCard.lanes,
                             .min_product_work = kCard.lanes * kCard.lanes,
                             .lanes = kCard.lanes,
                             .max_thin_rows = kThin,
                             .max_thin_terms = kThin,
                             .max_staged_bytes = kCard.cache_bytes / 32,
                             .chunk_bytes = 2 * kCard.cache_bytes,
                             .max_chunk_steps = INT64_MAX / 2,
                             .stages_like_stacks = true};
  return eager ? limits.eager() : limits;
}

SerialLimits serial_limits(bool eager) {
  constexpr std::int64_t kMany = kCard.small_block() * kCard.workers;
  if (eager) return {.windows = 1, .elements = 2, .comparisons = 2, .many_threads = kMany};
  return {.windows = 256, .elements = 64, .comparisons = 128, .many_threads = kMany};
}

}  // namespace weft::backends::cuda
