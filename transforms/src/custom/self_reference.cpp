// Takes a rule out of its kCustom, so that calls of the function itself become calls of that
// kCustom again. Each order of derivative unfolds the recursion once; see Note [Custom rules].
#include "ir/src/analysis/silence.h"
#include "ir/src/core/memo.h"
#include "transforms/src/custom/custom.h"
#include "transforms/src/custom/rebind.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// Whether `p` is or holds a kSelf of `level` that means something outside it.
bool refers_to(const Primitive& p, int level) {
  if (p.op == Op::kSelf) return p.as<SelfAttrs>().level == level;
  if (p.op == Op::kCustom && !is_batched(p) && p.as<CustomAttrs>().level == level) return false;
  return std::any_of(p.bodies.begin(), p.bodies.end(), [&](const GraphPtr& body) {
    const auto search = [&] {
      return std::any_of(body->equations.begin(), body->equations.end(),
                         [&](const Equation& equation) { return refers_to(equation, level); });
    };
    return memoize("refers_to", *body, search, level);
  });
}

struct Substitution {
  const Primitive* custom;
  Arrays consts;

  Arrays apply(const Graph& graph, const Arrays& arguments) const {
    return rewrite(graph, arguments,
                   [&](const Equation& equation, const Arrays& in) { return apply(equation, in); });
  }

  Traced retrace(const GraphPtr& body) const {
    return ir::trace(body->param_types(), [&](const Arrays& in) { return apply(*body, in); });
  }

  Arrays apply(const Primitive& p, const Arrays& in) const {
    if (!refers_to(p, custom->as<CustomAttrs>().level)) return ir::bind(p, in);
    if (p.op == Op::kSelf) return ir::bind(*custom, join(consts, sublist(in, 1)));
    return rebind(p, in, [&](const GraphPtr& body) { return retrace(body); });
  }
};

}  // namespace

Arrays inline_rule(const Primitive& custom, int rule, const Arrays& consts,
                   const Arrays& arguments) {
  const Primitive silent = without_effects(custom);
  return Substitution{&silent, consts}.apply(*custom.bodies[rule], join(consts, arguments));
}

bool calls_itself(const Primitive& custom, int rule) {
  return refers_to({Op::kCall, {}, {custom.bodies[rule]}}, custom.as<CustomAttrs>().level);
}

}  // namespace weft::transforms
