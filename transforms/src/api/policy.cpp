// Remat policies. A policy is asked at once, as the remat is traced, and the values that it chooses
// get a label for `split` to find. So the IR holds no C++ function, and a policy sees the types
// that the user wrote, whatever vmap comes around it later.
#include <absl/container/flat_hash_map.h>
#include <weft/remat.h>

#include <algorithm>
#include <array>

#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"
#include "ir/src/trace/user_function.h"
#include "transforms/src/remat/intermediate.h"

namespace weft::transforms {

using namespace ir;

namespace {

bool recomputes(const Equation& equation) {
  return equation.op == Op::kComposite && equation.as<CompositeAttrs>().recomputes;
}

/// Whether its results are worth asking about: views and constants cost nothing to have again, and
/// a call's results are asked about inside it.
bool computes(const Equation& equation) {
  static constexpr std::array kFree = {Op::kConstant,  Op::kIota,  Op::kBroadcast, Op::kReshape,
                                       Op::kTranspose, Op::kSlice, Op::kCall,      Op::kComposite};
  return recomputes(equation) ||
         (std::ranges::find(kFree, equation.op) == kFree.end() && !equation.is(ScalarOp::kOpaque));
}

/// A remat and a scan with checkpoints have their own rule for what to save.
bool follows_policy(const Equation& equation) {
  if (equation.op == Op::kScan) return !equation.as<ScanAttrs>().checkpoint.is_on();
  if (recomputes(equation)) return false;
  return equation.is_call() || equation.op == Op::kCond || equation.op == Op::kCustom;
}

class Labeller {
 public:
  explicit Labeller(const RematPolicy& policy) : policy_(policy) {}

  GraphPtr labelled(const GraphPtr& graph) {
    if (const auto known = done_.find(graph); known != done_.end()) return known->second;
    const Mask chosen = choose(*graph);
    const auto label = [&](const Equation& equation, const Arrays& in) {
      Primitive primitive = equation;
      if (follows_policy(equation)) {
        for (GraphPtr& body : primitive.bodies) body = labelled(body);
      }
      Arrays out = ir::bind(std::move(primitive), in);
      for (int i = 0; i < count(out); ++i) {
        if (!chosen[equation.outputs[i]]) continue;
        out[i] = bind_one({Op::kMap, MapAttrs{.op = ScalarOp::kOpaque, .saved = true}}, {out[i]});
      }
      return out;
    };
    const GraphPtr result = build_graph(
        graph->param_types(), [&](const Arrays& in) { return rewrite(*graph, in, label); });
    return done_[graph] = result;
  }

 private:
  /// A value with names is asked about under each of them, and not without.
  Mask choose(const Graph& graph) const {
    const std::vector<const Equation*> defined_by = definitions(graph);
    const std::vector<std::string> names = names_of_vars(graph);
    Mask chosen(graph.types.size());
    const auto ask = [&](Var v, std::string name) {
      Intermediate value = describe(graph, *defined_by[v], v);
      value.name = std::move(name);
      const SiteOverride users_own;
      if (policy_(value)) chosen[v] = true;
    };
    for (const Equation& equation : graph.equations) {
      if (const std::string name = name_given_by(equation); !name.empty()) {
        const Var operand = equation.inputs[0];
        ask(operand < graph.num_params ? equation.outputs[0] : operand, name);
      }
      for (const Var v : equation.outputs) {
        if (computes(equation) && names[v].empty()) ask(v, {});
      }
    }
    return chosen;
  }

  const RematPolicy& policy_;
  absl::flat_hash_map<GraphPtr, GraphPtr> done_;
};

}  // namespace
}  // namespace weft::transforms

namespace weft {

RematPolicy save_nothing() {
  return [](const Intermediate& /*value*/) { return false; };
}

RematPolicy save_products() {
  return [](const Intermediate& value) { return value.op == ir::name(ir::Op::kDot); };
}

RematPolicy save_named(std::vector<std::string> names) {
  return [names = std::move(names)](const Intermediate& value) {
    return !value.name.empty() && ir::contains(names, value.name);
  };
}

detail::Leaves detail::call_with_remat(FlatCall& call, const RematPolicy& policy, Location where) {
  const ir::OpScope scope("remat", where);
  if (!policy) ir::fail("the policy is an empty function.\n  Pass save_nothing(), or no policy.");
  ir::ResultNumbers results;
  const ir::Traced traced = ir::trace_user_readable(call, &results);
  const ir::GraphPtr labelled = transforms::Labeller(policy).labelled(traced.graph);
  return results.to_leaves(
      ir::bind({ir::Op::kRemat, {}, {labelled}}, ir::inputs_for(traced, call.arguments)));
}

}  // namespace weft
