#include "backends/src/passes/subgraphs.h"

#include <algorithm>

#include "ir/src/analysis/holds.h"
#include "ir/src/trace/trace.h"

namespace weft::backends {
Primitive with_bodies(Primitive primitive, absl::FunctionRef<GraphPtr(const GraphPtr&)> pass) {
  if (primitive.op == Op::kComposite) return primitive;
  for (GraphPtr& body : primitive.bodies) body = pass(body);
  return primitive;
}

GraphPtr replace_op(const GraphPtr& graph, Op op,
                    absl::FunctionRef<Arrays(const Primitive&, const Arrays&)> rule) {
  if (!ir::holds(*graph, op)) return graph;
  const auto in_body = [&](const GraphPtr& body) { return replace_op(body, op, rule); };
  return ir::build_graph(graph->param_types(), [&](const Arrays& arguments) {
    return ir::rewrite(*graph, arguments, [&](const Equation& equation, const Arrays& in) {
      const Primitive p = with_bodies(equation, in_body);
      return p.op == op ? rule(p, in) : ir::bind(p, in);
    });
  });
}

bool has_bodies(const Graph& graph) {
  return std::any_of(graph.equations.begin(), graph.equations.end(), [](const Equation& equation) {
    return !equation.bodies.empty() && equation.op != Op::kComposite;
  });
}

bool widens(const Graph& graph, const Equation& equation) {
  return equation.is(ScalarOp::kConvert) && graph.types[equation.inputs[0]].dtype == f32 &&
         graph.types[equation.outputs[0]].dtype == f64;
}

}  // namespace weft::backends
