#include "backends/src/passes/subgraphs.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "ir/src/analysis/holds.h"
#include "ir/src/trace/trace.h"

namespace weft::backends {
Primitive with_bodies(Primitive primitive, absl::FunctionRef<GraphPtr(const GraphPtr&)> pass) {
  if (primitive.op == Op::kComposite) return primitive;
  for (GraphPtr& body : primitive.bodies) body = pass(body);
  return primitive;
}

GraphPtr replace_if(const GraphPtr& graph, Choice is_chosen, Rule rule) {
  const auto in_body = [&](const GraphPtr& body) { return replace_if(body, is_chosen, rule); };
  absl::flat_hash_map<const Equation*, std::pair<Primitive, bool>> changed;
  for (const Equation& equation : graph->equations) {
    const bool chosen = is_chosen(*graph, equation);
    if (!chosen && equation.bodies.empty()) continue;
    Primitive p = with_bodies(equation, in_body);
    if (chosen || p.bodies != equation.bodies) changed[&equation] = {std::move(p), chosen};
  }
  if (changed.empty()) return graph;
  return ir::build_graph(graph->param_types(), [&](const Arrays& arguments) {
    return ir::rewrite(*graph, arguments, [&](const Equation& equation, const Arrays& in) {
      const auto found = changed.find(&equation);
      if (found == changed.end()) return ir::bind(equation, in);
      const auto& [p, chosen] = found->second;
      return chosen ? rule(p, in) : ir::bind(p, in);
    });
  });
}

GraphPtr replace_op(const GraphPtr& graph, Op op, Rule rule) {
  if (!ir::holds(*graph, op)) return graph;
  return replace_if(
      graph, [&](const Graph& /*around*/, const Equation& e) { return e.op == op; }, rule);
}

GraphPtr replace_matches(const GraphPtr& graph, Pattern match) {
  const auto in_body = [&](const GraphPtr& body) { return replace_matches(body, match); };
  const Definitions definitions = ir::definitions(*graph);
  absl::flat_hash_map<const Equation*, Remake> matches;
  absl::flat_hash_map<const Equation*, Primitive> with_new_bodies;
  for (const Equation& e : graph->equations) {
    if (Remake remake = match(*graph, definitions, e)) matches[&e] = std::move(remake);
    if (e.bodies.empty()) continue;
    if (Primitive p = with_bodies(e, in_body); p.bodies != e.bodies) with_new_bodies[&e] = p;
  }
  if (matches.empty() && with_new_bodies.empty()) return graph;
  return ir::build_graph(graph->param_types(), [&](const Arrays& arguments) {
    Arrays values(graph->types.size());
    return ir::rewrite(*graph, arguments, [&](const Equation& e, const Arrays& in) {
      for (int k = 0; k < ir::count(in); ++k) values[e.inputs[k]] = in[k];
      if (matches.contains(&e)) return Arrays{matches.at(&e)(values)};
      return with_new_bodies.contains(&e) ? ir::bind(with_new_bodies.at(&e), in) : ir::bind(e, in);
    });
  });
}

bool has_bodies(const Graph& graph) {
  return std::any_of(graph.equations.begin(), graph.equations.end(), [](const Equation& equation) {
    return !equation.bodies.empty() && equation.op != Op::kComposite;
  });
}

bool is_zero(const Definitions& definitions, Var v) {
  while (definitions[v] != nullptr && definitions[v]->op == Op::kBroadcast)
    v = definitions[v]->inputs[0];
  const Equation* source = definitions[v];
  if (source == nullptr || source->op != Op::kConstant) return false;
  const ir::Literal& value = source->as<ir::ConstantAttrs>().value;
  return value == ir::Literal{value.dtype};
}

bool widens(const Graph& graph, const Equation& equation) {
  return equation.is(ScalarOp::kConvert) && graph.types[equation.inputs[0]].dtype == f32 &&
         graph.types[equation.outputs[0]].dtype == f64;
}

}  // namespace weft::backends
