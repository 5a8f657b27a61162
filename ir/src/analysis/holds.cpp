#include "ir/src/analysis/holds.h"

#include <algorithm>

#include "ir/src/memo.h"

namespace weft::ir {

bool holds(const Graph& graph, Op op) {
  const auto compute = [&] {
    return std::ranges::any_of(graph.equations, [&](const Equation& e) { return holds(e, op); });
  };
  return memoize("holds", graph, compute, static_cast<int>(op));
}

bool holds(const Primitive& primitive, Op op) {
  return primitive.op == op || std::ranges::any_of(primitive.bodies, [&](const GraphPtr& body) {
           return holds(*body, op);
         });
}

}  // namespace weft::ir
