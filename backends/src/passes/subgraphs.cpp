#include "backends/src/passes/subgraphs.h"

#include <algorithm>
#include <utility>

#include "ir/src/analysis/holds.h"
#include "ir/src/trace/trace.h"

namespace weft::backends {
ir::Primitive with_bodies(ir::Primitive primitive,
                          absl::FunctionRef<ir::GraphPtr(const ir::GraphPtr&)> pass) {
  for (ir::GraphPtr& body : primitive.bodies) body = pass(body);
  return primitive;
}

ir::GraphPtr replace_op(
    const ir::GraphPtr& graph, ir::Op op,
    absl::FunctionRef<ir::Arrays(const ir::Primitive&, const ir::Arrays&)> rule) {
  if (!ir::holds(*graph, op)) return graph;
  const auto in_body = [&](const ir::GraphPtr& body) { return replace_op(body, op, rule); };
  return ir::build_graph(graph->param_types(), [&](const ir::Arrays& arguments) {
    return ir::rewrite(*graph, arguments, [&](const ir::Equation& equation, const ir::Arrays& in) {
      const ir::Primitive p = with_bodies(equation, in_body);
      return p.op == op ? rule(p, in) : ir::bind(p, in);
    });
  });
}

bool has_bodies(const ir::Graph& graph) {
  return std::any_of(graph.equations.begin(), graph.equations.end(),
                     [](const ir::Equation& equation) { return !equation.bodies.empty(); });
}

bool widens(const ir::Graph& graph, const ir::Equation& equation) {
  return equation.is(ir::ScalarOp::kConvert) && graph.types[equation.inputs[0]].dtype == f32 &&
         graph.types[equation.outputs[0]].dtype == f64;
}

}  // namespace weft::backends
