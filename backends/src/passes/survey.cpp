#include "backends/src/passes/survey.h"

#include <algorithm>

#include "backends/src/machine/machine.h"
#include "backends/src/machine/work.h"
#include "backends/src/passes/tile_policy.h"

namespace weft::backends {
namespace {

using Scope = Dimensions::Scope;

bool turns_rows(const Graph& graph, const Equation& scan) {
  const Type& x = graph.types[scan.inputs.back()];
  if (work(graph, scan) > ir::kCheapCost * static_cast<double>(x.size())) return false;
  const Equation* view = ir::definitions(graph)[scan.inputs.back()];
  return view != nullptr && view->op == Op::kTranspose &&
         view->as<ir::TransposeAttrs>().axes[0] == x.rank() - 1;
}

struct Surveyor {
  const Dimensions& dimensions;
  int dimension;
  Survey& survey;

  /// 0 for a value that does not have the dimension.
  std::int64_t width(const Scope& scope, Var v) const {
    const int axis = dimensions.axis_of(scope, v, dimension);
    return axis < 0 ? 0 : product(ir::erased(scope.graph->types[v].shape, axis));
  }

  /// The scope runs `runs` times.
  void add(const Scope& scope, bool in_loop, bool in_ragged, double runs) const {
    const Graph& graph = *scope.graph;
    for (int i = 0; i < ir::count(graph.equations); ++i) {
      const Equation& equation = graph.equations[i];
      const Vars vars = ir::join(equation.inputs, equation.outputs);
      const auto is_cut = [&](Var v) { return dimensions.axis_of(scope, v, dimension) >= 0; };
      const bool waits = is_ragged(equation) && add_step(scope.bodies[i]);
      for (const Scope& body : scope.bodies[i]) {
        add(body, in_loop || is_loop(equation), in_ragged || waits, runs * trips(equation));
      }
      if (in_ragged && equation.bodies.empty()) add_ragged(scope, equation, runs);
      // Additions are left out: they are how a loop keeps a partial sum.
      if (std::ranges::none_of(vars, is_cut) && equation.bodies.empty() &&
          !equation.is(ScalarOp::kAdd)) {
        survey.repeated_work += runs * work(graph, equation);
      }
      if (ir::contains(std::vector{Op::kMap, Op::kReduce, Op::kDot, Op::kArgsort}, equation.op)) {
        for (const Var v : vars) add_value(scope, v, in_loop);
      }
      if (equation.op == Op::kDot) add_product(scope, equation, in_loop);
      if (equation.op == Op::kScatter && !is_cut(equation.inputs[0]) &&
          is_cut(equation.inputs[1])) {
        survey.scattered += graph.types[equation.inputs[0]].size() /
                            std::max<std::int64_t>(width(scope, equation.inputs[1]), 1);
      }
      if (equation.op == Op::kScan && !equation.inputs.empty() && is_cut(equation.inputs.back()))
        survey.turns_rows |= turns_rows(graph, equation);
    }
  }

  /// Of a ragged loop. Returns whether the dimension is its lanes.
  bool add_step(const std::vector<Scope>& bodies) const {
    const Var mask = bodies[0].graph->equations[0].inputs[0];
    if (width(bodies[0], mask) == 0) return false;
    const auto lanes = static_cast<double>(bodies[0].graph->types[mask].size());
    survey.ragged_step = std::max(survey.ragged_step, work(*bodies[1].graph) / lanes);
    return true;
  }

  void add_ragged(const Scope& scope, const Equation& equation, double runs) const {
    if (equation.outputs.empty()) return;
    const Var v = equation.op == Op::kReduce ? equation.inputs[0] : equation.outputs[0];
    const Type& type = scope.graph->types[v];
    const int axis = dimensions.axis_of(scope, v, dimension);
    if (axis < 0) return;
    const std::int64_t longest = std::ranges::max(ir::join(ir::erased(type.shape, axis), Shape{1}));
    const std::int64_t bytes = longest * std::max(ir::byte_width(type.dtype), 4);
    // Short ones take a lane each.
    const std::int64_t entries =
        longest < kCpu.lanes ? 2 * kCpu.line_elements() : ceil_div(2 * kCpu.line_bytes, bytes);
    const double done = runs * work(*scope.graph, equation);
    survey.ragged_work += done;
    survey.ragged_entries += done * static_cast<double>(entries);
  }

  void add_value(const Scope& scope, Var v, bool in_loop) const {
    std::int64_t& widest = in_loop ? survey.widest_in_loop : survey.widest_outside;
    widest = std::max(widest, width(scope, v));
    const int axis = dimensions.axis_of(scope, v, dimension);
    if (axis >= 0 && product(ir::sublist(scope.graph->types[v].shape, axis + 1)) < kCpu.lanes) {
      survey.widest_strided = std::max(survey.widest_strided, width(scope, v));
    }
  }

  void add_product(const Scope& scope, const Equation& dot, bool in_loop) const {
    const Graph& graph = *scope.graph;
    const std::int64_t left = width(scope, dot.inputs[0]);
    const std::int64_t right = width(scope, dot.inputs[1]);
    const std::int64_t result = width(scope, dot.outputs[0]);
    if (left == 0 && right == 0) return;
    const std::int64_t terms = contracted_size(graph, dot);
    const bool is_tiny = left > 0 && right > 0 && result > 0 &&
                         least_reuse(graph, dot) < static_cast<double>(kCpu.lanes);
    survey.has_tiny_products |= is_tiny && least_reuse(graph, dot) > 1;
    survey.has_matrix_product |= !is_tiny && least_reuse(graph, dot) > 2;
    if (left == 0 || right == 0) {
      const Type& shared = graph.types[dot.inputs[left == 0 ? 0 : 1]];
      if (shared.size() <= terms) return;
      survey.shared_bytes += shared.bytes();
      survey.rows = std::clamp<std::int64_t>(result * terms / shared.size(), 1, survey.rows);
    } else if (result == 0 && !in_loop) {
      const std::int64_t entries = graph.types[dot.inputs[0]].size() / left;
      survey.partial_products.push_back(
          {graph.types[dot.outputs[0]].bytes(), std::max<std::int64_t>(terms / entries, 1)});
    }
  }
};

}  // namespace

Survey::Survey(const Dimensions& dimensions, int dimension) : graph(*dimensions.root().graph) {
  Surveyor{dimensions, dimension, *this}.add(dimensions.root(), /*in_loop=*/false,
                                             /*in_ragged=*/false, 1);
}

}  // namespace weft::backends
