// Derivatives widen every half-precision value to f32, and most are then only moved, multiplied or
// rounded again. Each rewrite here is exact, and halves what goes through memory.

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "backends/src/passes/expand.h"
#include "backends/src/passes/subgraphs.h"
#include "backends/src/passes/tile_policy.h"
#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

class Narrower {
 public:
  explicit Narrower(const Graph& graph) : rounded_to_(graph.types.size()) {
    Mask is_needed_wide(graph.types.size());
    for (const Var v : graph.results) is_needed_wide[v] = true;
    for (auto e = graph.equations.rbegin(); e != graph.equations.rend(); ++e) {
      const std::optional<DType> to = e->is(ScalarOp::kConvert) ? e->as<ir::MapAttrs>().to
                                      : is_view(*e)             ? rounded_to_[e->outputs[0]]
                                                                : std::nullopt;
      for (const Var v : e->inputs) {
        if (!to || !ir::is_half(*to) || rounded_to_[v].value_or(*to) != *to)
          is_needed_wide[v] = true;
        rounded_to_[v] = is_needed_wide[v] ? std::nullopt : to;
      }
    }
  }

  Arrays apply(const Equation& equation, const Arrays& in) {
    if (equation.is(ScalarOp::kConvert) && ir::is_half(in[0].dtype()) &&
        equation.as<ir::MapAttrs>().to == f32) {
      return widened(equation, in[0]);
    }
    if (equation.op == Op::kGather && narrow_.contains(equation.inputs[0])) {
      const Arrays operands = ir::join(Arrays{narrow_.at(equation.inputs[0])}, ir::sublist(in, 1));
      return widened(equation, ir::bind_one(equation, operands));
    }
    Arrays narrow = narrow_inputs(equation);
    if (narrow.empty()) return ir::bind(with_bodies(equation, keep_halves_narrow), in);
    if (equation.is(ScalarOp::kConvert) && equation.as<ir::MapAttrs>().to == narrow[0].dtype())
      return narrow;
    const bool moves = is_view(equation) || equation.op == Op::kConcat;
    const bool rounds =
        equation.op == Op::kDot && rounded_to_[equation.outputs[0]] == narrow[0].dtype();
    if (moves || rounds) return widened(equation, ir::bind_one(equation, narrow));
    return ir::bind(with_bodies(equation, keep_halves_narrow), in);
  }

 private:
  /// Empty unless all were widened from one type.
  Arrays narrow_inputs(const Equation& equation) const {
    Arrays found;
    for (const Var v : equation.inputs) {
      const auto known = narrow_.find(v);
      if (known == narrow_.end() || (!found.empty() && found[0].dtype() != known->second.dtype()))
        return {};
      found.push_back(known->second);
    }
    return found;
  }

  Arrays widened(const Equation& equation, const Array& narrow) {
    narrow_[equation.outputs[0]] = narrow;
    return {ir::convert(narrow, f32)};
  }

  std::vector<std::optional<DType>> rounded_to_;  // the half type that every use converts it to
  absl::flat_hash_map<Var, Array> narrow_;
};

}  // namespace

GraphPtr keep_halves_narrow(const GraphPtr& graph) {
  return ir::build_graph(graph->param_types(), [&](const Arrays& arguments) {
    Narrower narrower(*graph);
    return ir::rewrite(*graph, arguments, [&](const Equation& equation, const Arrays& in) {
      return narrower.apply(equation, in);
    });
  });
}

}  // namespace weft::backends
