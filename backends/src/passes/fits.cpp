#include "backends/src/passes/fits.h"

#include <algorithm>
#include <utility>

#include "backends/src/machine/work.h"
#include "backends/src/passes/chunks.h"
#include "backends/src/passes/tile.h"

namespace weft::backends {
namespace {

Graph wrap(const Graph& whole, Equation equation) {
  Graph graph{ir::count(equation.inputs),
              ir::pick(whole.types, ir::join(equation.inputs, equation.outputs))};
  equation.inputs = ir::range(0, graph.num_params);
  graph.results = equation.outputs = ir::range(graph.num_params, ir::count(graph.types));
  graph.equations.push_back(std::move(equation));
  return graph;
}

bool is_outer_product(const Graph& graph, const Equation& e) {
  const auto size = [&](Var v) { return graph.types[v].size(); };
  return e.op == Op::kDot && contracted_size(graph, e) == 1 &&
         size(e.outputs[0]) > 2 * (size(e.inputs[0]) + size(e.inputs[1]));
}

}  // namespace

Fitter::Alone::Alone(const Graph& whole, const Equation& equation)
    : graph(wrap(whole, equation)), dimensions(graph) {}

Fitter::Fitter(const Graph& graph, const Surroundings& around, const TilePolicy& policy)
    : terrain_{graph, around.in_parallel, around.resident, {}, around.is_step},
      policy_(policy),
      never_stored_(graph.types.size()),
      alone_(graph.equations.size()) {
  Mask& resident = terrain_.resident;
  resident.resize(graph.types.size());
  Mask& computed = terrain_.computed;
  computed.resize(graph.types.size());
  for (const Equation& equation : graph.equations) {
    if (equation.outputs.empty()) continue;
    const Var result = equation.outputs[0];
    computed[result] =
        equation.op == Op::kMap || (equation.op == Op::kReshape && computed[equation.inputs[0]]);
    resident[result] = is_view(equation) && resident[equation.inputs[0]];
    never_stored_[result] =
        is_view(equation) ? never_stored_[equation.inputs[0]] : is_outer_product(graph, equation);
  }
  terrain_.large = ir::each(ir::range(0, ir::count(graph.types)), [&](Var v) {
    return graph.types[v].bytes() >= policy.large_bytes(around.in_parallel) && !never_stored_[v];
  });
}

const Fitter::Alone& Fitter::alone(const Equation& equation) {
  std::unique_ptr<Alone>& made = alone_[&equation - terrain_.graph.equations.data()];
  if (!made) made = std::make_unique<Alone>(terrain_.graph, equation);
  return *made;
}

std::optional<Fit> Fitter::fit(const Equation& equation, int k, int axis) {
  if (ir::has_effects(equation)) return std::nullopt;
  if (never_stored_[equation.outputs[0]] || equation.op == Op::kCond) return std::nullopt;
  // Tiles write their results afresh, which the loop around would pay for at every step.
  const auto outgrows_work = [&](Var v) {
    return static_cast<double>(terrain_.graph.types[v].size()) > work(terrain_.graph, equation);
  };
  if (equation.op == Op::kWhile && terrain_.is_step &&
      std::ranges::any_of(equation.outputs, outgrows_work))
    return std::nullopt;
  const Alone& own = alone(equation);
  if (!can_chunk(own.graph.types)) return std::nullopt;
  const int dimension = own.dimensions.of(own.dimensions.root(), k, axis);
  const Tile tile(own.dimensions, dimension);
  if (!tile.is_valid()) return std::nullopt;
  const auto label = [&](Var v) { return tile.is_partial(v) ? Fit::kPartial : tile.axis(v); };
  Fit fit{ir::each(ir::range(0, own.graph.num_params), label), ir::each(own.graph.results, label)};
  const auto survey = [&] { return Survey(own.dimensions, dimension); };
  return policy_.may_cut(terrain_, equation, fit, survey) ? std::optional(std::move(fit))
                                                          : std::nullopt;
}

std::vector<Fit> Fitter::all_fits(const Equation& equation) {
  const Alone& own = alone(equation);
  std::vector<Fit> fits;
  std::vector<int> tried;
  for (Var v = 0; v < ir::count(own.graph.types); ++v) {
    for (int axis = 0; axis < own.graph.types[v].rank(); ++axis) {
      const int dimension = own.dimensions.of(own.dimensions.root(), v, axis);
      if (own.graph.types[v].shape[axis] < 2 || ir::contains(tried, dimension)) continue;
      tried.push_back(dimension);
      if (std::optional<Fit> found = fit(equation, v, axis)) fits.push_back(std::move(*found));
    }
  }
  return fits;
}

}  // namespace weft::backends
