#include "ir/src/analysis/holds.h"

#include <algorithm>

#include "ir/src/core/memo.h"

namespace weft::ir {
namespace {

/// `forward_levels` are those of the custom_jvps that have been entered; see Note [Custom rules].
bool holds_pullback(const Primitive& p, AxisList forward_levels) {
  if (p.op == Op::kSelf) return !contains(forward_levels, p.as<SelfAttrs>().level);
  if (const auto* custom = std::get_if<CustomAttrs>(&p.attrs)) {
    if (custom->kind == CustomAttrs::Kind::kVjp || custom->kind == CustomAttrs::Kind::kTranspose) {
      return true;
    }
    if (custom->kind == CustomAttrs::Kind::kJvp && !contains(forward_levels, custom->level)) {
      forward_levels.push_back(custom->level);
    }
  }
  return std::ranges::any_of(p.bodies, [&](const GraphPtr& body) {
    const auto search = [&] {
      return std::ranges::any_of(
          body->equations, [&](const Equation& e) { return holds_pullback(e, forward_levels); });
    };
    return memoize("holds_pullback", *body, search, forward_levels);
  });
}

}  // namespace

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

bool holds_pullback(const Primitive& primitive) { return holds_pullback(primitive, {}); }

}  // namespace weft::ir
