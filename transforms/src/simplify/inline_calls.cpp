#include <cstdint>
#include <functional>
#include "ir/src/core/memo.h"
#include "ir/src/trace/trace.h"
#include "transforms/src/simplify/simplify.h"

namespace weft::transforms {

using namespace ir;

GraphPtr inline_calls(const GraphPtr& graph, Kept is_kept) {
  const auto rule = [&](const auto& self, const Equation& equation, const Arrays& in) -> Arrays {
    const bool stays = equation.op == Op::kComposite && is_kept != nullptr && is_kept(equation);
    if (!stays && (equation.is_call() || equation.op == Op::kRemat || equation.op == Op::kCustom)) {
      return rewrite(*equation.bodies[0], in, std::bind_front(self, self));
    }
    if (equation.is(ScalarOp::kStopGradient)) return in;
    if (equation.op == Op::kMap && equation.as<MapAttrs>().is_label()) return in;
    Primitive plain = equation;
    for (GraphPtr& body : plain.bodies) body = inline_calls(body, is_kept);
    if (auto* scan = std::get_if<ScanAttrs>(&plain.attrs)) scan->checkpoint = {};
    return ir::bind(std::move(plain), in);
  };
  const auto compute = [&] {
    return build_graph(graph->param_types(), [&](const Arrays& arguments) {
      return rewrite(*graph, arguments, std::bind_front(rule, rule));
    });
  };
  return memoize("inline_calls", *graph, compute, reinterpret_cast<std::uintptr_t>(is_kept));
}

}  // namespace weft::transforms
