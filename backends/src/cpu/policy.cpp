// The plain numbers here were tuned on the benchmarks.
#include "backends/src/cpu/policy.h"

#include <algorithm>
#include <bit>

#include "backends/src/machine/work.h"
#include "backends/src/passes/subgraphs.h"

namespace weft::backends::cpu {
namespace {

/// Loops take a region's time when they are this share of its work.
constexpr double kLoopShare = 0.3;
/// How much tiling may add to a region's work, by repeating in each tile what they all share.
constexpr double kMaxRepeatedShare = 1.0 / ir::kClearGain;
/// A step of this many dispatches' work can be shared among threads by itself.
constexpr double kHeavyStep = 75;
/// The work that hides the wait for whether any lane goes on.
constexpr double kMinRaggedStep = 32768;
/// A product that uses each element this often is worth blocking for the caches.
constexpr double kMinBlockedReuse = 32;

bool is_mostly_loops(const Graph& graph) {
  double in_loops = 0;
  for (const Equation& equation : graph.equations) {
    in_loops += equation.bodies.empty() ? 0 : work(graph, equation);
  }
  return in_loops > kLoopShare * work(graph);
}

/// Whether it does so little to each f64 that it reads or writes, that turning them into lanes and
/// back would take longer than running its entries one by one.
bool is_not_worth_turning(const Graph& graph) {
  std::int64_t elements = 0;
  for (const Type& type : ir::join(graph.param_types(), graph.result_types()))
    elements += type.dtype == f64 ? type.size() : 0;
  return !has_bodies(graph) && work(graph) <= static_cast<double>(ir::kClearGain * elements);
}

/// Whether it fits the first level of cache as it is, and is not worth sharing.
bool is_small(const Graph& graph) {
  return !has_bodies(graph) && work(graph) < kCpu.dispatch_work() / ir::kClearGain &&
         std::ranges::all_of(
             graph.types, [](const Type& type) { return type.bytes() < kCpu.near_bytes / 2; });
}

class CacheTiles final : public TilePolicy {
 public:
  CacheTiles(const Machine& machine, bool eager) : machine_(machine), eager_(eager) {}

  std::int64_t large_bytes(bool /*in_parallel*/) const override {
    return eager_ ? 1 : machine_.far_bytes / 2;
  }
  bool enters_bodies(bool /*in_parallel*/) const override { return true; }

  bool is_seed(const Terrain& terrain, const Equation& equation) const override {
    if (is_loop(equation) || is_routine(equation)) {
      // Tiles of a ragged loop also spare the trips that lanes would spend waiting.
      const double gain =
          work(terrain.graph, equation) * (is_ragged(equation) ? ir::kClearGain : 1);
      return !terrain.in_parallel && (eager_ || gain >= machine_.dispatch_work());
    }
    if (equation.op == Op::kScatter) {
      return !terrain.in_parallel && is_histogram(terrain.graph, equation) &&
             (eager_ || work(terrain.graph, equation) * kCpu.lanes >= machine_.dispatch_work());
    }
    if (equation.op == Op::kConcat) {
      return !terrain.in_parallel && terrain.large[equation.outputs[0]] &&
             std::ranges::all_of(equation.inputs, [&](Var v) { return terrain.computed[v]; });
    }
    // An operand that is large and never stored takes no room in a cache.
    const auto is_computed = [&](Var v) {
      return terrain.graph.types[v].bytes() >= large_bytes(terrain.in_parallel) &&
             !terrain.large[v];
    };
    if (!is_sum(equation) || std::ranges::any_of(equation.inputs, is_computed)) return false;
    // Fission makes one product of many steps' thin ones.
    if (terrain.is_step && equation.op == Op::kDot && !eager_ &&
        terrain.graph.types[equation.outputs[0]].bytes() >
            terrain.graph.types[equation.inputs[0]].bytes() * ir::kClearGain &&
        contracted_size(terrain.graph, equation) <= fission_limits(machine_).max_thin_terms) {
      return false;
    }
    // A batch of products is turned or packed on the way, which should stay in the first level.
    // One of f64 may be better not turned at all.
    if (equation.op == Op::kDot && !terrain.in_parallel && !terrain.is_step &&
        !equation.as<ir::DotAttrs>().lhs_batch.empty()) {
      const Type& result = terrain.graph.types[equation.outputs[0]];
      if (result.bytes() >= machine_.near_bytes / 2 ||
          (result.dtype == f64 && least_reuse(terrain.graph, equation) > 1))
        return true;
    }
    for (int k = 0; k < ir::count(equation.inputs); ++k) {
      if (terrain.large[equation.inputs[k]] && !is_prepared(terrain, equation, k)) return true;
    }
    return terrain.large[equation.outputs[0]];
  }

  bool shares_passes() const override { return false; }

  bool grows_backwards(const Equation& /*seed*/) const override { return true; }
  bool grows_forwards(const Equation& /*seed*/, std::int64_t partial_bytes) const override {
    return partial_bytes <= most_partial_bytes(/*in_parallel=*/false);
  }

  bool may_cut(const Terrain& terrain, const Equation& equation, const Fit& fit,
               absl::FunctionRef<Survey()> survey) const override {
    if (equation.op == Op::kScan) {
      // Every tile would read large weights at every step. Such a loop is tiled step by step.
      return work(*equation.bodies[0]) < kHeavyStep * machine_.dispatch_work() ||
             survey().shared_bytes <= machine_.far_bytes / 4;
    }
    if (equation.op != Op::kDot) return true;
    if (needs_terms_cut(terrain, equation) && ir::contains(fit.inputs, Fit::kShared)) return false;
    return !spoils(terrain, equation, 0, fit.inputs[0]) &&
           !spoils(terrain, equation, 1, fit.inputs[1]);
  }

  // Larger sums make a region of their own: inside a tile, only if they have too many terms for one
  // pass.
  bool may_join(const Terrain& terrain, const Joining& joining) const override {
    // For its own sake, a product is cut only into parts whose terms hide the cost of their sums.
    if (joining.is_first && joining.equation.op == Op::kDot && !eager_ &&
        joining.added_partial_bytes > machine_.near_bytes &&
        contracted_size(terrain.graph, joining.equation) < 2 * machine_.long_run) {
      return false;
    }
    const bool stands_alone =
        joining.is_first && joining.equation.op == Op::kDot &&
        (!terrain.in_parallel ||
         contracted_size(terrain.graph, joining.equation) > machine_.near_terms());
    return joining.added_partial_bytes <= 0 || stands_alone ||
           joining.partial_bytes <= most_partial_bytes(terrain.in_parallel);
  }

  double merit(const Type& type, int axis) const override {
    return bytes_in_runs(type, axis, machine_.line_elements());
  }

  std::int64_t tile_length(const Survey& survey, std::int64_t total) const override {
    if (survey.has_tiny_products && !eager_ && is_not_worth_turning(survey.graph)) return 1;
    if (!eager_ && is_small(survey.graph)) return 0;
    const bool for_steps = survey.widest_in_loop > 0 && is_mostly_loops(survey.graph);
    const std::int64_t width = for_steps ? survey.widest_in_loop : survey.widest_outside;
    std::int64_t least = std::max(ceil_div(least_rows(survey, for_steps), survey.rows),
                                  ceil_div(eager_ ? 1 : machine_.lanes, width));
    // Columns are read a line at a time.
    if (!for_steps && !eager_ && survey.widest_strided >= machine_.long_run)
      least = std::max(least, machine_.line_elements());
    if (2 * least > total) return 0;

    // As long as fits in cache, or longer if products need that; but not so long that the workers
    // have too few tiles to share.
    const std::int64_t for_sums = length_for_sums(survey);
    const std::int64_t wanted = std::max(
        {fitting(survey, for_steps, width), for_sums, ceil_div(good_rows(survey), survey.rows)});
    // A loop's tiles are all that threads can share, while a large kernel is shared as it is.
    const std::int64_t few = total / machine_.tasks_per_worker;
    std::int64_t busy_step = ceil_div(2 * machine_.long_run, width);
    if (survey.has_tiny_products) busy_step = ceil_div(busy_step, machine_.lanes) * machine_.lanes;
    const std::int64_t sharing =
        std::max(for_steps ? std::min(few, std::max(total / machine_.workers, busy_step)) : few,
                 std::min(for_sums, total / 2));
    std::int64_t length = std::max(least, std::min(wanted, sharing));
    // A tile that has to fill its vectors is not shortened to divide the total.
    if (!survey.has_tiny_products &&
        (length != machine_.line_elements() || survey.widest_strided == 0))
      length = even_chunk(total, length);

    const double repeated = survey.repeated_work * static_cast<double>(ceil_div(total, length) - 1);
    return eager_ || repeated <= kMaxRepeatedShare * work(survey.graph) ? length : 0;
  }

  // A tile is cut further only if it was sized for a loop's step, or could be no smaller and is
  // more than one large sum.
  Arrangement arrange(const Tiles& tiles) const override {
    // Each group writes its sums and the join reads them, which must be a small part of the work.
    const auto cheap = static_cast<std::int64_t>(
        std::min(tiles.work / static_cast<double>(machine_.long_run), 1e15));
    const std::int64_t few = 2 * machine_.tasks_per_worker;
    // Workers that have nothing else to do are worth waking for less.
    const bool is_parallel =
        eager_ || tiles.work * static_cast<double>(tiles.in_parallel ? 1 : ir::kClearGain) >=
                      machine_.dispatch_work();
    return {.most_groups = !is_parallel        ? 1
                           : tiles.in_parallel ? few
                                               : machine_.workers,
            .most_grouped_bytes =
                tiles.in_parallel
                    ? machine_.near_bytes
                    : std::clamp(cheap, few * std::min(tiles.partial_bytes, machine_.far_bytes),
                                 few * machine_.far_bytes),
            .is_parallel = is_parallel,
            .cuts_tiles = tiles.has_bodies || (tiles.length == 1 && !tiles.has_only_sums)};
  }

 private:
  std::int64_t register_rows() const { return eager_ ? 1 : machine_.register_rows; }

  /// Each group of tiles has its own copy of the sums, and inside a tile they must stay in cache.
  std::int64_t most_partial_bytes(bool in_parallel) const {
    return in_parallel ? machine_.near_bytes : machine_.far_bytes * 3 / 2;
  }

  bool is_reused(const Terrain& terrain, const Equation& dot, int k) const {
    return reuse(terrain.graph, dot, k) >= static_cast<double>(register_rows());
  }

  /// Whether a product would pack operand `k` once for many uses.
  bool is_prepared(const Terrain& terrain, const Equation& equation, int k) const {
    return equation.op == Op::kDot && terrain.resident[equation.inputs[k]] &&
           is_reused(terrain, equation, k);
  }

  /// Whether its sums are too long for a register tile's operands to stay in cache. Tiles of its
  /// rows or columns would fetch the other factor from memory many times.
  bool needs_terms_cut(const Terrain& terrain, const Equation& dot) const {
    return !terrain.in_parallel && contracted_size(terrain.graph, dot) > machine_.far_terms() &&
           least_reuse(terrain.graph, dot) >= kMinBlockedReuse;
  }

  /// A matrix that is read once is bound by memory, which serves whole rows best.
  bool spoils(const Terrain& terrain, const Equation& dot, int k, int axis) const {
    if (axis < 0) return false;
    const bool cuts_rows = axis > 0 && axis == terrain.graph.types[dot.inputs[k]].rank() - 1;
    return is_prepared(terrain, dot, k) ||
           (cuts_rows && terrain.large[dot.inputs[k]] && !is_reused(terrain, dot, k));
  }

  /// The entries for which the widest value takes its share of a cache: a step keeps about four
  /// such values in the first level, and so does a region with products in the second.
  std::int64_t fitting(const Survey& survey, bool for_steps, std::int64_t width) const {
    const std::int64_t bytes = for_steps                   ? machine_.near_bytes / 4
                               : survey.has_matrix_product ? machine_.far_bytes / 4
                               : survey.has_tiny_products  ? machine_.near_bytes / 4
                                                           : machine_.near_bytes;
    const std::int64_t elements = eager_ ? 4 : bytes / ir::byte_width(f32);
    const auto length = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(elements / width));
    if (for_steps && survey.turns_rows && !eager_) return machine_.line_elements();
    const std::int64_t most = for_steps ? std::min(length, kCpu.long_run) : length;
    const bool waits = survey.ragged_work > kLoopShare * work(survey.graph) && !eager_;
    return waits ? ragged_length(survey, most) : most;
  }

  /// Entries that wait for the slowest of them are no more than keep the vectors busy. If each
  /// takes a lane, a step must also be long enough to hide the loop's test.
  std::int64_t ragged_length(const Survey& survey, std::int64_t most) const {
    double entries = survey.ragged_entries / survey.ragged_work;
    if (entries >= static_cast<double>(machine_.lanes))
      entries = std::max(entries,
                         std::min(kMinRaggedStep / survey.ragged_step, static_cast<double>(most)));
    return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(entries)));
  }

  /// Factors that outgrow a level of cache are fetched again for each tile, so a tile must have
  /// enough rows to hide that. These are the rows that do, and the fewest that are worth having.
  bool comes_from_memory(const Survey& survey) const {
    return survey.shared_bytes > machine_.far_bytes * 3 / 4;
  }
  std::int64_t good_rows(const Survey& survey) const {
    if (comes_from_memory(survey)) return kCpu.long_run;
    return survey.shared_bytes > machine_.near_bytes ? 6 * machine_.register_rows : register_rows();
  }
  std::int64_t least_rows(const Survey& survey, bool for_steps) const {
    if (!comes_from_memory(survey)) return register_rows();
    // A loop that is left whole pays for its threads at every step.
    return for_steps ? 8 * machine_.register_rows : kCpu.long_run;
  }

  /// Likewise a partial sum is read and written once for each tile, which must have enough terms.
  std::int64_t length_for_sums(const Survey& survey) const {
    std::int64_t length = std::max<std::int64_t>(survey.scattered * machine_.lanes, 1);
    for (const auto& [bytes, terms_per_entry] : survey.partial_products) {
      const std::int64_t terms =
          bytes <= machine_.near_bytes ? machine_.line_elements() : kCpu.long_run;
      length = std::max(length, ceil_div(terms, terms_per_entry));
    }
    return length;
  }

  Machine machine_;
  bool eager_;
};

}  // namespace

std::unique_ptr<TilePolicy> tile_policy(const Machine& machine, bool eager) {
  return std::make_unique<CacheTiles>(machine, eager);
}

FissionLimits fission_limits(const Machine& machine) {
  const std::int64_t rows = 2 * machine.register_rows;  // of a large register tile
  return {.min_steps = rows,
          .min_product_work = static_cast<double>(rows * machine.lanes),
          .lanes = machine.lanes,
          .max_thin_rows = rows,
          .max_thin_terms = 4 * rows,
          .max_staged_bytes = machine.near_bytes / 2,
          .chunk_bytes = machine.far_bytes / 4,
          .max_chunk_steps = kCpu.long_run};
}

}  // namespace weft::backends::cpu
