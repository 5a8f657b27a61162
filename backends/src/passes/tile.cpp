#include "backends/src/passes/tile.h"

#include <utility>

#include "backends/src/passes/subgraphs.h"
#include "backends/src/passes/tile_policy.h"
#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

/// Where a loop's carry starts among its inputs, and its length.
std::pair<int, int> carry_range(const Equation& loop) {
  if (loop.op == Op::kWhile) return {loop.as<ir::WhileAttrs>().num_consts, ir::count(loop.outputs)};
  return {loop.as<ir::ScanAttrs>().num_consts, loop.as<ir::ScanAttrs>().num_carry};
}

/// Whether it only moves, widens or adds its operands.
bool is_additive(const Graph& graph, const Equation& equation) {
  return widens(graph, equation) || equation.is(ScalarOp::kAdd) || equation.is(ScalarOp::kSub) ||
         equation.is(ScalarOp::kNeg) || equation.op == Op::kReshape ||
         equation.op == Op::kTranspose || equation.op == Op::kConcat;
}

}  // namespace

Tile::Tile(const Dimensions& dimensions, int dimension)
    : dimensions_(dimensions), dimension_(dimension) {
  if (!dimensions.is_separable(dimension)) return;
  propagate(dimensions.root(), Mask(dimensions.root().graph->num_params));
  valid_ = check(dimensions.root(), /*by_lane=*/false);
}

Mask Tile::propagate(const Scope& scope, const Mask& params) {
  const Graph& graph = *scope.graph;
  // What an earlier round found still holds. A body is visited again only for a parameter that has
  // begun to vary, or each level of nested loops would double the visits.
  Mask varies = varies_[&scope];
  if (!varies.empty() && !ir::contains(ir::filter(params, varies, false), true)) {
    return ir::pick(varies, graph.results);
  }
  varies.resize(graph.types.size());
  const auto raise = [&](Var v, bool flag) {
    varies[v] = varies[v] || flag || axis(scope, v) >= 0;
  };
  for (Var v = 0; v < graph.num_params; ++v) raise(v, params[v]);
  for (int i = 0; i < ir::count(graph.equations); ++i) {
    const Equation& equation = graph.equations[i];
    const Mask outputs = propagate(equation, scope.bodies[i], ir::pick(varies, equation.inputs));
    for (int k = 0; k < ir::count(equation.outputs); ++k) raise(equation.outputs[k], outputs[k]);
  }
  varies_[&scope] = varies;
  return ir::pick(varies, graph.results);
}

Mask Tile::propagate(const Equation& equation, const std::vector<Scope>& bodies, Mask inputs) {
  if (bodies.empty())
    return Mask(equation.outputs.size(), !asks_any_lane(equation) && ir::contains(inputs, true));
  Mask outputs(equation.outputs.size());
  if (!is_loop(equation)) {
    for (const Scope& branch : bodies) {
      const Mask results = propagate(branch, ir::sublist(inputs, equation.op == Op::kCond ? 1 : 0));
      for (int k = 0; k < ir::count(outputs); ++k) outputs[k] = outputs[k] || results[k];
    }
    return outputs;
  }
  const auto [first, carried] = carry_range(equation);
  for (bool changed = true; changed;) {
    const Mask before = inputs;
    for (const Scope& body : bodies) outputs = propagate(body, inputs);
    for (int k = 0; k < carried; ++k) {
      outputs[k] = inputs[first + k] = inputs[first + k] || outputs[k];
    }
    changed = before != inputs;
  }
  return outputs;
}

/// Which inputs go into a partial output by addition, and so must be partial themselves.
Mask Tile::addends(const Scope& scope, int position) const {
  const Equation& equation = scope.graph->equations[position];
  Mask result(equation.inputs.size());
  if (is_loop(equation)) {
    const auto [first, carried] = carry_range(equation);
    for (int k = 0; k < carried; ++k) result[first + k] = is_partial(scope, equation.outputs[k]);
  } else if (equation.bodies.empty() && is_partial(scope, equation.outputs[0])) {
    if (is_additive(*scope.graph, equation)) result.assign(result.size(), true);
    if (equation.op == Op::kScatter) {
      result[0] = true;
      result[1] = axis(scope, equation.inputs[1]) < 0;
    }
  }
  return result;
}

/// See Note [Any lane].
bool Tile::stops_by_lane(const Scope& scope, int position) const {
  const Equation& loop = scope.graph->equations[position];
  if (!is_ragged(loop)) return false;
  const Scope& test = scope.bodies[position][0];
  return axis(test, test.graph->equations[0].inputs[0]) >= 0 &&
         std::ranges::all_of(loop.outputs, [&](Var v) { return axis(scope, v) >= 0; });
}

bool Tile::check(const Scope& scope, bool by_lane) {
  const Graph& graph = *scope.graph;
  for (Var v = 0; v < ir::count(graph.types); ++v) {
    // Rounding each tile's sum to a half type would lose what accumulating in f32 keeps.
    if (is_partial(scope, v) && ir::is_half(graph.types[v].dtype)) return false;
  }
  const auto definitions = ir::definitions(graph);
  for (int i = 0; i < ir::count(graph.equations); ++i) {
    const Equation& equation = graph.equations[i];
    if (asks_any_lane(equation) && !by_lane && axis(scope, equation.inputs[0]) >= 0) return false;
    const Mask added = addends(scope, i);
    for (int k = 0; k < ir::count(added); ++k) {
      const Var v = equation.inputs[k];
      if (is_partial(scope, v) && !added[k] &&
          (equation.bodies.empty() || (equation.op == Op::kCond && k == 0)))
        return false;
      // At the root, `apply` gives a shared addend to the first tile alone.
      if (added[k] && !is_partial(scope, v) && &scope != &dimensions_.root() &&
          !is_zero(definitions, v))
        return false;
    }
    if (!check_bodies(scope, i, by_lane || stops_by_lane(scope, i))) return false;
  }
  return true;
}

bool Tile::check_bodies(const Scope& scope, int position, bool by_lane) {
  const Equation& equation = scope.graph->equations[position];
  const std::vector<Scope>& bodies = scope.bodies[position];
  for (const Scope& body : bodies) {
    if (!check(body, by_lane)) return false;
    const Vars& results = body.graph->results;
    if (equation.op == Op::kWhile && &body == bodies.data()) {
      if (is_partial(body, results[0])) return false;
      continue;
    }
    const auto definitions = ir::definitions(*body.graph);
    for (int k = 0; k < ir::count(results); ++k) {
      const bool agrees = is_partial(scope, equation.outputs[k]) == is_partial(body, results[k]);
      if (!agrees && !is_zero(definitions, results[k])) return false;
    }
  }
  return true;
}

Type Tile::resized(const Scope& scope, Var v, std::int64_t length) const {
  Type type = scope.graph->types[v];
  if (const int along = axis(scope, v); along >= 0) type.shape[along] = length;
  return type;
}

Primitive Tile::resized_primitive(const Scope& scope, int position, std::int64_t length) const {
  const Equation& equation = scope.graph->equations[position];
  Primitive primitive{equation.op, equation.attrs};
  const Shape shape = resized(scope, equation.outputs[0], length).shape;
  if (auto* attrs = std::get_if<ir::BroadcastAttrs>(&primitive.attrs)) attrs->shape = shape;
  if (auto* attrs = std::get_if<ir::ReshapeAttrs>(&primitive.attrs)) attrs->shape = shape;
  if (auto* attrs = std::get_if<ir::SliceAttrs>(&primitive.attrs)) attrs->sizes = shape;
  if (auto* attrs = std::get_if<ir::IndexAttrs>(&primitive.attrs)) {
    const int along = axis(scope, equation.inputs[0]);
    if (along >= 0 && !ir::contains(attrs->operand_batch, along)) attrs->sizes[along] = length;
  }
  for (const Scope& body : scope.bodies[position]) {
    const Types params = ir::each(ir::range(0, body.graph->num_params),
                                  [&](Var v) { return resized(body, v, length); });
    primitive.bodies.push_back(
        ir::build_graph(params, [&](const Arrays& args) { return apply(body, length, args, {}); }));
  }
  return primitive;
}

Arrays Tile::apply(std::int64_t length, const Arrays& arguments, const Array& is_first) const {
  return apply(dimensions_.root(), length, arguments, is_first);
}

Arrays Tile::apply(const Scope& scope, std::int64_t length, const Arrays& arguments,
                   const Array& is_first) const {
  int position = -1;
  return ir::rewrite(*scope.graph, arguments, [&](const Equation& equation, Arrays inputs) {
    const Mask added = addends(scope, ++position);
    for (int k = 0; k < ir::count(inputs) && ir::has_value(is_first); ++k) {
      if (!added[k] || is_partial(scope, equation.inputs[k])) continue;
      const Array x = inputs[k];
      inputs[k] = ir::map(ScalarOp::kSelect,
                          {ir::broadcast(is_first, x.shape(), {}), x, ir::filled(x.type(), 0)});
    }
    return ir::bind(resized_primitive(scope, position, length), inputs);
  });
}

}  // namespace weft::backends
