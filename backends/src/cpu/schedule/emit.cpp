// The loops over a nest's tiles. Shapes are static, so a tile at an edge overlaps its neighbour or
// is emitted again, smaller: there are no masks, and nothing is read or written beyond an array.
#include "backends/src/cpu/schedule/emit.h"

#include <algorithm>
#include <bit>
#include <map>

#include "backends/src/cpu/schedule/evaluator.h"
#include "backends/src/cpu/schedule/hopeful.h"
#include "backends/src/plan/steps.h"

namespace weft::backends::cpu {
namespace {

class NestEmitter {
 public:
  NestEmitter(const FlatNest& exact, const HopefulNest& hoped, const Schedule& schedule,
              bool has_fma)
      : exact_(exact),
        nest_(hoped.nest),
        doubtful_(hoped.doubtful),
        schedule_(schedule),
        builder_(has_fma),
        corner_(exact.shape.size()),
        tile_(exact.shape.size()),
        repeated_rows_(builder_.index(0)) {}

  Kernel run() {
    emit_level(0);
    return {nest_.may_alias, product(schedule_.parts), builder_.finish()};
  }

 private:
  void emit_level(int level) {
    if (level == ir::count(schedule_.order)) return emit_tile();
    const int axis = schedule_.order[level];
    const int length = schedule_.tile_length(axis);
    const bool overlaps = schedule_.overlaps[axis];
    const std::int64_t tiles = nest_.shape[axis] / length + (overlaps ? 1 : 0);
    const auto descend = [&](Term tile, std::int64_t points) {
      corner_[axis] = tile * length;
      if (overlaps) {
        const Term back = choose(tile == tiles - 1, builder_.index(overlap(axis)), 0);
        corner_[axis] = corner_[axis] - back;
        if (axis == schedule_.row_axis) repeated_rows_ = back;
      }
      tile_[axis] = static_cast<int>(points);
      if (points > 0) emit_level(level + 1);
    };
    const auto edge = [&] {
      if (!overlaps) descend(builder_.index(tiles), nest_.shape[axis] % length);
    };
    const std::int64_t parts = schedule_.parts[axis];
    if (parts == 1) {
      builder_.loop(tiles, [&](Term i) { descend(i, length); });
      return edge();
    }
    const Term part =
        builder_.emit({Opcode::kTask}) / product(ir::sublist(schedule_.parts, axis + 1)) % parts;
    const Term first = part * tiles / parts;
    builder_.loop((part + 1) * tiles / parts - first, [&](Term i) { descend(first + i, length); });
    builder_.when(part == 0, edge);  // the first part never has more tiles than another
  }

  /// The points that the last tile shares with the one before.
  int overlap(int axis) const {
    if (axis < 0 || !schedule_.overlaps[axis]) return 0;
    const int length = schedule_.tile_length(axis);
    return length - static_cast<int>(nest_.shape[axis] % length);
  }

  int tile_length(int axis) const { return axis < 0 ? 1 : tile_[axis]; }

  /// Powers of two down to one register, which compilers split well, and then what is left.
  std::vector<Site> sites() const {
    const int rows = tile_length(schedule_.row_axis);
    const int width = tile_length(schedule_.vector_axis);
    std::vector<Site> result;
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < width; column += result.back().lanes) {
        const int lanes = std::min(width - column, schedule_.piece);
        const auto whole = static_cast<int>(std::bit_floor(static_cast<unsigned>(lanes)));
        result.push_back({row, column, lanes < schedule_.lanes ? lanes : whole});
      }
    }
    return result;
  }

  void emit_tile() {
    const std::vector<Site> tile = sites();
    Evaluator evaluator(builder_, nest_, schedule_, corner_);
    if (schedule_.prefetches_tile) prefetch_tile(evaluator);
    if (schedule_.windows_axis >= 0) prefetch_windows();
    if (schedule_.vector_axis >= 0) prefetch_later_step(evaluator);
    for (const Site& site : tile) {
      for (int node = 0; schedule_.transposes && site.row == 0 && node < ir::count(nest_.nodes);
           ++node) {
        evaluator.load_rows(node, site, tile_[schedule_.row_axis]);
      }
    }
    for (const int node : schedule_.abreast) evaluator.apply_abreast(node, tile);
    for (int r = 0; r < ir::count(nest_.reductions); ++r) {
      emit_reduction(evaluator, nest_.reductions[r], schedule_.reductions[r], tile);
    }
    if (doubtful_.empty()) return store_new_rows(evaluator, tile);
    // There is one branch, and it comes first. LLVM would merge several and lose their odds, and
    // then give the careful loop registers that the tile needs.
    const Term sound = builder_.variable(builder_.literal(boolean, true), 1);
    builder_.when_rarely(find_doubt(evaluator, tile), [&] {
      emit_tile_with_care();
      builder_.write(sound, builder_.literal(boolean, false));
    });
    builder_.when(builder_.read(sound), [&] { store_new_rows(evaluator, tile); });
  }

  /// Some lane is set if a doubtful sum has come out NaN.
  Term find_doubt(Evaluator& evaluator, const std::vector<Site>& tile) {
    std::map<std::pair<DType, int>, std::vector<Term>> alike;
    for (const int node : doubtful_) {
      for (const Site& site : tile) {
        const Term sum = evaluator.value(node, site);
        for (int first = 0; first < sum.lanes(); first += schedule_.lanes) {
          const int lanes = std::min(sum.lanes() - first, schedule_.lanes);
          alike[{sum.dtype(), lanes}].push_back(builder_.extract(sum, first, lanes));
        }
      }
    }
    std::optional<Term> doubt;
    for (auto& [type, sums] : alike) {
      // Adding keeps a NaN, and is cheaper than comparing each.
      for (std::size_t i = 0; i + 1 < sums.size(); i += 2) sums.push_back(sums[i] + sums[i + 1]);
      const Term is_nan = sums.back() != sums.back();
      doubt = doubt ? builder_.join(*doubt, is_nan) : is_nan;
    }
    return doubt.value();
  }

  /// The tile again, one vector at a time, in as little code as can be.
  void emit_tile_with_care() {
    const auto is_along = [](const ReductionSchedule& r) { return r.lanes > 1; };
    int lanes = std::ranges::any_of(schedule_.reductions, is_along) ? 1 : schedule_.lanes;
    while (tile_length(schedule_.vector_axis) % lanes != 0) lanes /= 2;
    builder_.loop(tile_length(schedule_.row_axis) - repeated_rows_, [&](Term row) {
      builder_.loop(tile_length(schedule_.vector_axis) / lanes, [&](Term vector) {
        std::vector<Term> corner = corner_;
        for (const auto& [axis, by] : {std::pair{schedule_.row_axis, row + repeated_rows_},
                                       {schedule_.vector_axis, vector * lanes}}) {
          if (axis >= 0) corner[axis] = corner[axis] + by;
        }
        Evaluator evaluator(builder_, exact_, schedule_, corner);
        const std::vector<Site> one = {{.lanes = lanes}};
        for (int r = 0; r < ir::count(nest_.reductions); ++r) {
          emit_reduction(evaluator, nest_.reductions[r], {.lanes = schedule_.reductions[r].lanes},
                         one);
        }
        store_tile(evaluator, one);
      });
    });
  }

  void store_new_rows(Evaluator& evaluator, const std::vector<Site>& tile) {
    const int shared = overlap(schedule_.row_axis);
    const Mask may_repeat = ir::each(tile, [&](const Site& site) { return site.row < shared; });
    if (shared > 0) {
      builder_.when(repeated_rows_ == 0, [&] {
        Evaluator inside = evaluator;
        store_tile(inside, ir::filter(tile, may_repeat));
      });
    }
    store_tile(evaluator, ir::filter(tile, may_repeat, false));
  }

  void store_tile(Evaluator& evaluator, const std::vector<Site>& tile) const {
    for (const Site& site : tile) {
      if (schedule_.interleaves && site.row > 0) break;
      const int rows = schedule_.interleaves ? schedule_.rows : 1;
      const auto values = ir::each(nest_.stores, [&](const FlatNest::Store& store) {
        return ir::each(ir::range(site.row, site.row + rows), [&](int row) {
          return evaluator.value(store.value, {row, site.column, site.lanes});
        });
      });
      for (int i = 0; i < ir::count(values); ++i) {
        store(evaluator, nest_.stores[i].target, site, values[i]);
      }
    }
  }

  void store(Evaluator& evaluator, int target, Site site, const std::vector<Term>& rows) const {
    const Node& leaf = nest_.nodes[target];
    if (rows.size() > 1 && leaf.args.empty() && leaf.strides[schedule_.row_axis] == 1 &&
        leaf.strides[schedule_.vector_axis] == ir::count(rows)) {
      return evaluator.store_rows(target, site, rows);
    }
    for (const Term row : rows) {
      evaluator.store(target, site, row);
      ++site.row;
    }
  }

  void prefetch_tile(Evaluator& evaluator) const {
    for (const Node& x : nest_.nodes) {
      if (x.reduction >= 0 || !x.is_stored() || !x.varies_along(schedule_.row_axis)) continue;
      for (int row = 0; row < tile_[schedule_.row_axis]; ++row) {
        evaluator.prefetch(x, {row + schedule_.rows_ahead});
      }
    }
  }

  void prefetch_later_step(Evaluator& evaluator) const {
    for (const Node& x : nest_.nodes) {
      if (x.reduction >= 0 || !x.is_stored() || schedule_.leads[x.pointer] == 0) continue;
      for (int row = 0; row < tile_length(schedule_.row_axis); ++row)
        evaluator.prefetch(x, {row}, schedule_.leads[x.pointer]);
    }
  }

  /// No processor can guess where a later window is.
  void prefetch_windows() {
    std::vector<Term> ahead = corner_;
    Term& window = ahead[schedule_.windows_axis];
    window = choose(window + kCpu.chains < nest_.shape[schedule_.windows_axis],
                    window + kCpu.chains, window);
    Evaluator evaluator(builder_, nest_, schedule_, ahead);
    for (const Node& x : nest_.nodes) {
      if (x.kind == Expr::Kind::kLoad && !x.is_stored() &&
          !nest_.nodes[x.args[0]].varies_along(schedule_.vector_axis))
        evaluator.prefetch(x, {});
    }
  }

  const FlatNest& exact_;
  const FlatNest& nest_;
  const std::vector<int>& doubtful_;
  const Schedule& schedule_;
  KernelBuilder builder_;
  std::vector<Term> corner_;  // of the current tile
  std::vector<int> tile_;     // its length along each axis
  Term repeated_rows_;        // its first, which the tile before has stored
};

/// Replaces each nest's number with a kernel's. Equal nests share one.
class KernelMaker {
 public:
  KernelMaker(NestPlan& nests, const Machine& machine) : nests_(nests), machine_(machine) {}

  void make(Block& block, int threads) {
    for (Step& step : block) {
      if (auto* launch = std::get_if<Launch>(&step.action)) {
        launch->kernel =
            make(nests_.nests[launch->kernel], threads,
                 ir::each(launch->arguments, [&](const Address& x) { return lead_of(x); }));
      }
      for (Block* inner : blocks_of(step)) make(*inner, threads / workers_of(step));
    }
  }

 private:
  /// How many bytes on a later trip's row is, if rows are too many to be in cache. Otherwise 0. The
  /// processor cannot see that short rows follow each other. Of long ones it fetches nothing while
  /// a trip's other kernels compute, so the next is asked for, if it fits in the cache too.
  std::int64_t lead_of(const Address& address) const {
    const std::int64_t row = address.strides.empty() ? 0 : std::abs(address.strides.back());
    const bool is_far = nests_.plan.buffers[address.buffer].bytes > 2 * machine_.far_bytes;
    if (!is_far || row < machine_.line_bytes || row > machine_.far_bytes / 2) return 0;
    return (row <= machine_.near_bytes / machine_.cache_ways ? 2 : 1) * address.strides.back();
  }

  int make(const FlatNest& nest, int threads, const Shape& all_leads) {
    // Terms are not fetched ahead, so their leads must not tell equal kernels apart.
    Shape leads(all_leads.size());
    for (const Node& x : nest.nodes) {
      if (x.reduction < 0 && x.is_stored()) leads[x.pointer] = all_leads[x.pointer];
    }
    ir::Fingerprint key = fingerprint(nest);
    key.mix(threads);
    key.mix(leads);
    std::vector<Kernel>& kernels = nests_.plan.kernels;
    const auto [entry, is_new] = numbers_.emplace(key, ir::count(kernels));
    if (is_new) {
      const HopefulNest hoped = hopeful(nest);
      Schedule schedule = choose_schedule(hoped.nest, machine_, threads);
      schedule.leads = leads;
      kernels.push_back(NestEmitter(nest, hoped, schedule, machine_.has_fma).run());
    }
    return entry->second;
  }

  NestPlan& nests_;
  const Machine& machine_;
  absl::flat_hash_map<ir::Fingerprint, int> numbers_;
};

}  // namespace

Plan emit_kernels(NestPlan nests, const Machine& machine, int threads) {
  KernelMaker(nests, machine).make(nests.plan.main, threads);
  return std::move(nests.plan);
}

}  // namespace weft::backends::cpu
