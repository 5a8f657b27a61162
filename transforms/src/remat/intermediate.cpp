#include "transforms/src/remat/intermediate.h"

#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"

namespace weft::transforms {

using namespace ir;

Intermediate describe(const Graph& graph, const Equation& equation, Var v) {
  const char* op = !name_given_by(equation).empty() ? "named"
                   : equation.op == Op::kMap        ? info(equation.as<MapAttrs>().op).name
                                                    : name(equation.op);
  return {op, graph.types[v], pick(graph.types, equation.inputs), {}, equation.where};
}

std::string name_given_by(const Equation& equation) {
  return equation.op == Op::kMap ? equation.as<MapAttrs>().name : std::string();
}

std::vector<std::string> names_of_vars(const Graph& graph) {
  std::vector<std::string> names(graph.types.size());
  for (auto label = graph.equations.rbegin(); label != graph.equations.rend(); ++label) {
    if (!label->is(ScalarOp::kOpaque)) continue;
    std::string& name = names[label->outputs[0]];
    if (name.empty()) name = name_given_by(*label);
    if (!name.empty()) names[label->inputs[0]] = name;
  }
  return names;
}

}  // namespace weft::transforms

weft::Array weft::named(const Array& x, const std::string& name, Location where) {
  const ir::OpScope scope("named", where);
  if (name.empty()) ir::fail("the name for this ", x.type(), " is empty.");
  if (!ir::is_tracing()) return x;
  return ir::bind_one({ir::Op::kMap, ir::MapAttrs{.op = ir::ScalarOp::kOpaque, .name = name}}, {x});
}
