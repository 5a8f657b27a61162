#include "tests/support/programs.h"

namespace weft::test {

ir::GraphPtr graph_of(const Flat& f, const Arrays& arguments) {
  return ir::build_graph(ir::types_of(arguments), f);
}

std::vector<const ir::Equation*> find_all(const ir::Graph& graph, ir::Op op) {
  std::vector<const ir::Equation*> found;
  for (const ir::Equation& equation : graph.equations) {
    if (equation.op == op) found.push_back(&equation);
    for (const ir::GraphPtr& body : equation.bodies) found = ir::join(found, find_all(*body, op));
  }
  return found;
}

std::vector<const ir::Equation*> find_all(const ir::Graph& graph, ir::ScalarOp op) {
  std::vector<const ir::Equation*> found = find_all(graph, ir::Op::kMap);
  std::erase_if(found, [&](const ir::Equation* equation) { return !equation->is(op); });
  return found;
}

std::int64_t largest_value(const ir::Graph& graph) {
  std::int64_t largest = 0;
  for (const Type& type : graph.types) largest = std::max(largest, type.size());
  for (const ir::Equation& equation : graph.equations) {
    for (const auto& body : equation.bodies) largest = std::max(largest, largest_value(*body));
  }
  return largest;
}

}  // namespace weft::test
