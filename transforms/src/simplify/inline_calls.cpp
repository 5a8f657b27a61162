#include "ir/src/core/memo.h"
#include "ir/src/trace/trace.h"
#include "transforms/src/simplify/simplify.h"

namespace weft::transforms {

using namespace ir;

namespace {

Arrays inline_equation(const Equation& equation, const Arrays& in) {
  if (equation.is_call() || equation.op == Op::kRemat || equation.op == Op::kCustom) {
    return rewrite(*equation.bodies[0], in, inline_equation);
  }
  if (equation.is(ScalarOp::kStopGradient)) return in;
  if (equation.op == Op::kMap && equation.as<MapAttrs>().is_label()) return in;
  Primitive plain{equation.op, equation.attrs, each(equation.bodies, inline_calls)};
  if (auto* scan = std::get_if<ScanAttrs>(&plain.attrs)) scan->checkpoint = {};
  return ir::bind(std::move(plain), in);
}

}  // namespace

GraphPtr inline_calls(const GraphPtr& graph) {
  return memoize("inline_calls", *graph, [&] {
    return build_graph(graph->param_types(), [&](const Arrays& arguments) {
      return rewrite(*graph, arguments, inline_equation);
    });
  });
}

}  // namespace weft::transforms
