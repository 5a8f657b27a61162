#include "ir/src/analysis/silence.h"

#include <utility>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/memo.h"

namespace weft::ir {
namespace {

bool is_pullback(const Primitive& primitive, int body) {
  if (primitive.op != Op::kCustom) return false;
  const CustomAttrs::Kind kind = primitive.as<CustomAttrs>().kind;
  return (kind == CustomAttrs::Kind::kVjp && body == 2) ||
         (kind == CustomAttrs::Kind::kTranspose && body == 1);
}

void silence_bodies(Primitive& primitive) {
  for (int i = 0; i < count(primitive.bodies); ++i) {
    if (!is_pullback(primitive, i)) primitive.bodies[i] = without_effects(primitive.bodies[i]);
  }
}

}  // namespace

GraphPtr without_effects(const GraphPtr& graph) {
  if (!graph->holds_effects) return graph;
  return memoize("without_effects", *graph, [&] {
    Graph silent = *graph;
    remove_effects(silent);
    return finish(std::move(silent), range(0, graph->num_params));
  });
}

Primitive without_effects(Primitive primitive) {
  WEFT_CHECK(primitive.op != Op::kEffect);
  silence_bodies(primitive);
  return primitive;
}

void remove_effects(Graph& graph) {
  std::erase_if(graph.equations, [](const Equation& e) { return e.op == Op::kEffect; });
  for (Equation& equation : graph.equations) silence_bodies(equation);
}

}  // namespace weft::ir
