// A region starts at a large reduction, product, loop or stack, with one of its dimensions. It
// grows forwards over the equations that keep that dimension apart, then backwards over those that
// only it uses. Each of the seed's dimensions is tried, and the one of most merit wins.
#include "backends/src/passes/regions.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <map>

#include "backends/src/passes/fits.h"
#include "backends/src/passes/tile.h"

namespace weft::backends {
namespace {

/// What a region leaves for equations that it passed over is all live at once. It ends when that is
/// this many times its largest value.
constexpr std::int64_t kMaxExportRatio = ir::kClearGain;

struct Candidate {
  std::map<int, Fit> members;                // by equation
  absl::flat_hash_map<int, int> places;      // of the members that joined going forwards
  absl::flat_hash_map<Var, int> axes;        // of the members' outputs
  absl::flat_hash_map<Var, int> input_axes;  // of what they cut from outside
  absl::flat_hash_set<int> kept_outside;     // members that are computed outside as well
  std::vector<int> waiting;                  // places of the units that need its results
  int last = 0;                              // the place of its last member
  std::int64_t partial_bytes = 0, largest_bytes = 0;
};

class Finder {
 public:
  Finder(const Graph& graph, const Surroundings& around, const TilePolicy& policy)
      : graph_(graph),
        policy_(policy),
        fitter_(graph, around, policy),
        definitions_(ir::definitions(graph)),
        users_(graph.types.size()),
        absorbed_(graph.equations.size()) {
    for (const Equation& equation : graph.equations) {
      units_.push_back({&equation});
      for (const Var v : equation.inputs) users_[v].push_back(number(equation));
    }
    for (const Var v : graph.results) users_[v].push_back(kResult);
  }

  std::vector<Unit> run() {
    for (int place = 0; place < ir::count(units_);) {
      const Equation* equation = free_equation(place);
      if (equation == nullptr || !policy_.is_seed(terrain(), *equation) || !form_region(place))
        ++place;
    }
    std::erase_if(units_, [&](const Unit& unit) {
      return !unit.region && absorbed_[number(*unit.equation)];
    });
    return std::move(units_);
  }

 private:
  static constexpr int kResult = -1;

  int number(const Equation& equation) const {
    return static_cast<int>(&equation - graph_.equations.data());
  }
  const Terrain& terrain() const { return fitter_.terrain(); }
  std::int64_t bytes(Var v) const { return graph_.types[v].bytes(); }

  const Equation* free_equation(int place) const {
    const Equation* equation = units_[place].equation;
    return equation != nullptr && !absorbed_[number(*equation)] ? equation : nullptr;
  }

  /// Whether it is elementwise work that leaves less in memory than its operand takes, or a copy
  /// that has to be made.
  bool shrinks(const Equation& equation, Var operand) const {
    if (equation.op != Op::kMap) return false;
    const Var v = equation.outputs[0];
    return bytes(v) < bytes(operand) || std::ranges::all_of(
                                            users_[v],
                                            [&](int user) {
                                              return user == kResult
                                                         ? equation.is(ScalarOp::kOpaque)
                                                         : graph_.equations[user].op == Op::kReduce;
                                            });
  }

  std::optional<Fit> fit_after(const Candidate& region, const Equation& equation) {
    const auto is_partial = [&](Var v) {
      return region.axes.contains(v) && region.axes.at(v) == Fit::kPartial;
    };
    if (std::all_of(equation.inputs.begin(), equation.inputs.end(), is_partial) &&
        (equation.is(ScalarOp::kAdd) || equation.op == Op::kTranspose)) {
      return Fit{AxisList(equation.inputs.size(), Fit::kPartial), {Fit::kPartial}};
    }
    for (int k = 0; k < ir::count(equation.inputs); ++k) {
      const Var v = equation.inputs[k];
      if (const auto own = region.axes.find(v); own != region.axes.end() && own->second >= 0) {
        return fitter_.fit(equation, k, own->second);
      }
      // Work on an array that the region reads anyway.
      const auto read = region.input_axes.find(v);
      const bool gains = is_sum(equation) || (policy_.shares_passes() && shrinks(equation, v) &&
                                              !ir::is_thin(bytes(v), region.largest_bytes));
      if (read != region.input_axes.end() && gains && terrain().large[v]) {
        return fitter_.fit(equation, k, read->second);
      }
    }
    return std::nullopt;
  }

  std::int64_t new_partial_bytes(const Fit& fit, const Equation& equation) const {
    std::int64_t total = 0;
    for (int k = 0; k < ir::count(fit.outputs); ++k) {
      total += fit.outputs[k] == Fit::kPartial ? bytes(equation.outputs[k]) : 0;
    }
    for (int k = 0; k < ir::count(fit.inputs); ++k) {
      total -= fit.inputs[k] == Fit::kPartial ? bytes(equation.inputs[k]) : 0;
    }
    return total;
  }

  /// Tiles write their results afresh, so an update of an array from outside would become a copy.
  bool updates_outside(const Candidate& region, const Equation& equation) const {
    if (equation.op != Op::kScatter || region.axes.contains(equation.inputs[0]) ||
        is_histogram(graph_, equation))
      return false;
    const Equation* source = definitions_[equation.inputs[0]];
    return source == nullptr || source->op != Op::kBroadcast;
  }

  bool try_join(Candidate& region, const Equation& equation, const std::optional<Fit>& fit) const {
    if (!fit || updates_outside(region, equation)) return false;
    for (int k = 0; k < ir::count(equation.inputs); ++k) {
      const auto own = region.axes.find(equation.inputs[k]);
      if (own != region.axes.end() && own->second != fit->inputs[k]) return false;
    }
    const std::int64_t added = new_partial_bytes(*fit, equation);
    const Joining joining{equation, *fit, region.members.empty(), added,
                          region.partial_bytes + added};
    if (!policy_.may_join(terrain(), joining)) return false;

    region.partial_bytes += added;
    for (int k = 0; k < ir::count(equation.inputs); ++k) {
      if (fit->inputs[k] >= 0 && !region.axes.contains(equation.inputs[k])) {
        region.input_axes.emplace(equation.inputs[k], fit->inputs[k]);
      }
    }
    for (int k = 0; k < ir::count(equation.outputs); ++k) {
      region.axes[equation.outputs[k]] = fit->outputs[k];
      region.largest_bytes = std::max(region.largest_bytes, bytes(equation.outputs[k]));
    }
    region.members[number(equation)] = *fit;
    return true;
  }

  /// Whether a sum that it passed over reads an array that a later member turned out to cut.
  bool missed_a_sum(const Candidate& region, int seed) const {
    for (int place = seed + 1; place < region.last; ++place) {
      const Equation* equation = free_equation(place);
      if (equation == nullptr || equation->op != Op::kReduce ||
          region.members.contains(number(*equation)))
        continue;
      if (region.input_axes.contains(equation->inputs[0]) && terrain().large[equation->inputs[0]]) {
        return true;
      }
    }
    return false;
  }

  void grow(Candidate& region, int seed) {
    const Equation& first = *units_[seed].equation;
    if (!policy_.grows_backwards(first)) return;
    if (policy_.shares_passes()) take_operands(region, seed);
    const Candidate start = region;
    if (policy_.grows_forwards(first, region.partial_bytes)) grow_forwards(region);
    grow_backwards(region, seed);
    if (missed_a_sum(region, seed)) {
      auto cuts = std::move(region.input_axes);
      region = start;
      region.input_axes.merge(cuts);
      grow_forwards(region);
      grow_backwards(region, seed);
    }
    keep_views_outside(region);
  }

  /// Takes in the elementwise work before the seed that nothing else needs until after it.
  void take_operands(Candidate& region, int seed) {
    absl::flat_hash_set<Var> needed_earlier;
    for (int place = seed - 1; place >= std::max(seed - ir::kLongSearch, 0); --place) {
      const Equation* equation = free_equation(place);
      if (equation != nullptr && equation->op == Op::kMap) {
        const Var v = equation->outputs[0];
        const auto read = region.input_axes.find(v);
        // Integers are positions and counters, which are computed afresh wherever they are used.
        const bool is_data = terrain().large[v] && ir::is_float(graph_.types[v].dtype);
        if (read != region.input_axes.end() && !needed_earlier.contains(v) && is_data &&
            try_join(region, *equation,
                     fitter_.fit(*equation, ir::count(equation->inputs), read->second))) {
          region.input_axes.erase(v);
          continue;
        }
      }
      const Unit& unit = units_[place];
      for (const Var v : unit.region ? unit.region->inputs : unit.equation->inputs)
        needed_earlier.insert(v);
    }
  }

  void grow_forwards(Candidate& region) {
    absl::flat_hash_map<Var, bool>
        late;  // needs the region to have finished; if false, is exported
    std::int64_t exported_bytes = 0;
    bool effect_waits = false;  // and so every later one must
    for (int place = region.last + 1;
         place < std::min(ir::count(units_), region.last + ir::kLongSearch); ++place) {
      const Unit& unit = units_[place];
      const Equation* equation = free_equation(place);
      if (equation == nullptr && !unit.region) continue;
      const Vars& inputs = unit.region ? unit.region->inputs : equation->inputs;
      bool waits = std::any_of(inputs.begin(), inputs.end(),
                               [&](Var v) { return late.contains(v) && late[v]; });
      const bool is_effect = equation != nullptr && ir::has_effects(*equation);
      waits = waits || (is_effect && effect_waits);
      if (!waits && equation != nullptr && !equation->inputs.empty() &&
          try_join(region, *equation, fit_after(region, *equation))) {
        region.last = region.places[number(*equation)] = place;
        continue;
      }
      for (const Var v : inputs) {
        if (!region.axes.contains(v)) continue;
        waits = true;
        if (late.emplace(v, false).second) exported_bytes += bytes(v);
      }
      if (!waits) continue;
      effect_waits = effect_waits || is_effect;
      region.waiting.push_back(place);
      for (const Var v : unit.region ? unit.region->outputs : equation->outputs) late[v] = true;
      if (exported_bytes > kMaxExportRatio * region.largest_bytes) return;
    }
  }

  /// The axis along which members cut `v`, if they all agree and nothing else uses it.
  std::optional<int> private_axis(const Candidate& region, Var v) const {
    if (!region.input_axes.contains(v)) return std::nullopt;
    const int axis = region.input_axes.at(v);
    for (const int user : users_[v]) {
      const auto member = region.members.find(user);
      if (member == region.members.end()) return std::nullopt;
      const Vars& inputs = graph_.equations[user].inputs;
      for (int k = 0; k < ir::count(inputs); ++k) {
        if (inputs[k] == v && member->second.inputs[k] != axis) return std::nullopt;
      }
    }
    return axis;
  }

  void grow_backwards(Candidate& region, int seed) {
    for (int place = region.last, found = seed; place >= std::max(found - ir::kLongSearch, 0);
         --place) {
      const Equation* equation = free_equation(place);
      if (equation == nullptr || !equation->bodies.empty() ||
          region.members.contains(number(*equation)))
        continue;
      const std::optional<int> axis =
          equation->outputs.size() == 1 ? private_axis(region, equation->outputs[0]) : std::nullopt;
      if (!axis ||
          !try_join(region, *equation, fitter_.fit(*equation, ir::count(equation->inputs), *axis)))
        continue;
      region.input_axes.erase(equation->outputs[0]);
      found = std::min(found, place);
    }
  }

  /// A view that left the region would be copied, so its source leaves instead.
  void keep_views_outside(Candidate& region) const {
    for (auto member = region.members.rbegin(); member != region.members.rend(); ++member) {
      const Equation& equation = graph_.equations[member->first];
      const auto place = region.places.find(member->first);
      const bool widens = policy_.shares_passes() && equation.is(ScalarOp::kConvert) &&
                          ir::is_half(graph_.types[equation.inputs[0]].dtype);
      if (place == region.places.end() ||
          !(is_view(equation) || equation.op == Op::kBroadcast || widens)) {
        continue;
      }
      const Var view = equation.outputs[0];
      if (!is_exported(region, view) || ir::is_thin(bytes(view), bytes(equation.inputs[0]))) {
        continue;
      }
      region.kept_outside.insert(member->first);
      region.waiting.push_back(place->second);
    }
    std::sort(region.waiting.begin(), region.waiting.end());
  }

  bool is_exported(const Candidate& region, Var v) const {
    return std::any_of(users_[v].begin(), users_[v].end(), [&](int user) {
      return !region.members.contains(user) || region.kept_outside.contains(user);
    });
  }

  /// What it is worth that its sums and loops no longer take their values whole. A stack gains
  /// nothing from tiles by itself, but only if later ones read it there.
  double score(const Candidate& region, int seed) const {
    const bool for_stacks = graph_.equations[seed].op == Op::kConcat;
    double total = 0;
    for (const auto& [index, fit] : region.members) {
      const Equation& equation = graph_.equations[index];
      if (!is_sum(equation) && !is_loop(equation) && !is_routine(equation) &&
          !is_histogram(graph_, equation) &&
          !(for_stacks && index > seed && equation.op == Op::kConcat))
        continue;
      const Vars vars = ir::join(equation.inputs, equation.outputs);
      const AxisList axes = ir::join(fit.inputs, fit.outputs);
      for (int k = 0; k < ir::count(vars); ++k) {
        if (axes[k] >= 0) total += policy_.merit(graph_.types[vars[k]], axes[k]);
      }
    }
    return total;
  }

  /// Whether it is a parameter that has yet to be copied to a result, which a region can do as it
  /// reads it.
  bool is_copied_out(Var v) const {
    return policy_.shares_passes() && v < graph_.num_params && terrain().large[v] &&
           ir::contains(graph_.results, v) && !copied_.contains(v);
  }

  Region extract_region(const Candidate& candidate) const {
    Region region;
    Graph& graph = region.graph;
    absl::flat_hash_map<std::pair<Var, int>, Var> renamed;
    const auto define = [&](Var v, int axis) {
      if (axis >= 0 && region.anchor < 0) {
        std::tie(region.anchor, region.anchor_axis) = std::pair(ir::count(graph.types), axis);
      }
      graph.types.push_back(graph_.types[v]);
      return renamed[{v, axis}] = ir::count(graph.types) - 1;
    };
    for (const auto& [index, fit] : candidate.members) {
      const Vars& inputs = graph_.equations[index].inputs;
      for (int k = 0; k < ir::count(inputs); ++k) {
        if (candidate.axes.contains(inputs[k]) ||
            renamed.contains(std::pair(inputs[k], fit.inputs[k])))
          continue;
        graph.num_params = define(inputs[k], fit.inputs[k]) + 1;
        region.inputs.push_back(inputs[k]);
      }
    }
    for (const auto& [index, fit] : candidate.members) {
      Equation equation = graph_.equations[index];
      for (int k = 0; k < ir::count(equation.inputs); ++k) {
        equation.inputs[k] = renamed.at({equation.inputs[k], fit.inputs[k]});
      }
      for (int k = 0; k < ir::count(equation.outputs); ++k) {
        const Var v = equation.outputs[k];
        equation.outputs[k] = define(v, fit.outputs[k]);
        if (candidate.kept_outside.contains(index) || !is_exported(candidate, v)) continue;
        region.outputs.push_back(v);
        graph.results.push_back(equation.outputs[k]);
      }
      graph.equations.push_back(std::move(equation));
    }
    for (const Var v : region.inputs) {
      const auto cut = candidate.input_axes.find(v);
      if (cut == candidate.input_axes.end() || !is_copied_out(v) || ir::contains(region.outputs, v))
        continue;
      // Opaque, so that it is not simplified away.
      const Var source = renamed.at({v, cut->second});
      graph.results.push_back(define(v, cut->second));
      graph.equations.push_back({{Op::kMap, ir::MapAttrs{ScalarOp::kOpaque}},
                                 {source},
                                 {graph.results.back()},
                                 graph.equations.back().where});
      region.outputs.push_back(v);
    }
    return region;
  }

  std::vector<Candidate> candidates(int seed) {
    const Equation& equation = *units_[seed].equation;
    std::vector<Candidate> found;
    for (const Fit& fit : fitter_.all_fits(equation)) {
      Candidate region{.last = seed};
      if (hopeless_.contains(std::pair(number(equation), fit.inputs)) ||
          !try_join(region, equation, fit))
        continue;
      grow(region, seed);
      found.push_back(std::move(region));
    }
    return found;
  }

  bool form_region(int seed) {
    std::vector<Candidate> found = candidates(seed);
    const std::vector<double> scores = ir::each(found, [&](const Candidate& region) {
      return score(region, number(*units_[seed].equation));
    });
    std::vector<int> order = ir::range(0, ir::count(found));
    std::stable_sort(order.begin(), order.end(),
                     [&](int a, int b) { return scores[a] > scores[b]; });
    for (const int i : order) {
      if (scores[i] == 0 && units_[seed].equation->op == Op::kConcat) break;
      Region region = extract_region(found[i]);
      const Dimensions dimensions(region.graph);
      const int dimension = dimensions.of(dimensions.root(), region.anchor, region.anchor_axis);
      if (!Tile(dimensions, dimension).is_valid()) continue;
      const std::int64_t total = region.graph.types[region.anchor].shape[region.anchor_axis];
      region.length = policy_.tile_length(Survey(dimensions, dimension), total);
      if (region.length > 0) {
        commit(found[i], std::move(region), seed);
        return true;
      }
      for (const auto& [index, fit] : found[i].members) hopeless_.emplace(index, fit.inputs);
    }
    return false;
  }

  /// The region goes after what it passed over, and before what waits for it.
  void commit(const Candidate& candidate, Region region, int seed) {
    for (const auto& [index, fit] : candidate.members) {
      absorbed_[index] = !candidate.kept_outside.contains(index);
    }
    copied_.insert(region.outputs.begin(), region.outputs.end());
    std::vector<Unit> behind;
    behind.push_back({nullptr, std::move(region)});
    int next = seed;
    for (int place = seed + 1; place <= candidate.last; ++place) {
      if (std::binary_search(candidate.waiting.begin(), candidate.waiting.end(), place)) {
        behind.push_back(std::move(units_[place]));
      } else {
        units_[next++] = std::move(units_[place]);
      }
    }
    std::move(behind.begin(), behind.end(), units_.begin() + next);
  }

  const Graph& graph_;
  const TilePolicy& policy_;
  Fitter fitter_;
  std::vector<const Equation*> definitions_;
  std::vector<std::vector<int>> users_;  // equations' numbers, and kResult

  Mask absorbed_;  // for each equation, whether it is in a region
  std::vector<Unit> units_;
  absl::flat_hash_set<Var> copied_;  // what the regions so far give
  /// Equations, with the cuts of their inputs, that were part of a region not worth tiling.
  absl::flat_hash_set<std::pair<int, AxisList>> hopeless_;
};

}  // namespace

std::vector<Unit> find_regions(const Graph& graph, const Surroundings& around,
                               const TilePolicy& policy) {
  return Finder(graph, around, policy).run();
}

}  // namespace weft::backends
