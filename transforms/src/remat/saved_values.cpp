#include "transforms/src/remat/saved_values.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>

#include "ir/src/analysis/subgraph.h"
#include "transforms/src/linearize/linearize.h"
#include "transforms/src/remat/intermediate.h"
#include "transforms/src/simplify/simplify.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// Follows the values of a graph back through views, labels, loops and calls to the op behind them.
class Origins {
 public:
  /// `around` is where `equation`, of which `graph` is a body, is; both are null at the top.
  explicit Origins(const Graph& graph, Origins* around = nullptr,
                   const Equation* equation = nullptr)
      : graph_(graph),
        defined_by_(definitions(graph)),
        names_(names_of_vars(graph)),
        around_(around),
        equation_(equation) {}

  /// Nothing for an argument or a constant, which take no room.
  std::optional<Intermediate> of(Var v) {
    std::string name = names_[v];
    while (defined_by_[v] != nullptr && only_moves(*defined_by_[v])) {
      v = defined_by_[v]->inputs[0];
      if (name.empty()) name = names_[v];
    }
    std::optional<Intermediate> origin = defined_by_[v] == nullptr ? of_param(v) : of_output(v);
    if (origin && !name.empty()) origin->name = name;
    return origin;
  }

 private:
  static bool only_moves(const Equation& equation) {
    return equation.op == Op::kBroadcast || equation.op == Op::kReshape ||
           equation.op == Op::kTranspose || equation.is(ScalarOp::kOpaque);
  }

  std::optional<Intermediate> of_param(Var v) {
    if (equation_ == nullptr) return std::nullopt;
    if (equation_->op == Op::kScan) {
      const auto& scan = equation_->as<ScanAttrs>();
      if (v >= scan.num_consts && v < scan.num_consts + scan.num_carry) {
        return Intermediate{.op = "carry", .where = equation_->where};
      }
    }
    return around_->of(equation_->inputs[equation_->op == Op::kCond ? v + 1 : v]);
  }

  std::optional<Intermediate> of_output(Var v) {
    const Equation& equation = *defined_by_[v];
    if (equation.op == Op::kConstant || equation.op == Op::kIota) return std::nullopt;
    const int result = v - equation.outputs[0];
    const bool from_body =
        equation.is_call() || equation.op == Op::kRemat || equation.op == Op::kCond ||
        (equation.op == Op::kScan && result >= equation.as<ScanAttrs>().num_carry);
    if (!from_body) return describe(graph_, equation, v);
    for (Origins& body : bodies_of(equation)) {
      if (auto origin = body.of(body.graph_.results[result])) return origin;
    }
    return std::nullopt;
  }

  std::vector<Origins>& bodies_of(const Equation& equation) {
    std::vector<Origins>& bodies = bodies_[&equation];
    for (std::size_t i = bodies.size(); i < equation.bodies.size(); ++i) {
      bodies.emplace_back(*equation.bodies[i], this, &equation);
    }
    return bodies;
  }

  const Graph& graph_;
  std::vector<const Equation*> defined_by_;
  std::vector<std::string> names_;
  Origins* around_;
  const Equation* equation_;
  std::map<const Equation*, std::vector<Origins>> bodies_;
};

}  // namespace

SavedValues saved_values(const GraphPtr& graph, const Mask& wrt) {
  const GraphPtr loss = subgraph(*graph, range(0, graph->num_params), {graph->results[0]});
  const GraphPtr first = simplify(standalone_halves(loss, wrt, Purpose::kTranspose).first);
  Origins origins(*first);
  Mask listed(first->types.size());
  SavedValues saved;
  for (const Var v : sublist(first->results, 1)) {
    std::optional<Intermediate> value = listed[v] ? std::nullopt : origins.of(v);
    listed[v] = true;
    if (!value) continue;
    value->type = first->types[v];
    saved.values.push_back(*std::move(value));
  }
  std::ranges::stable_sort(saved.values, std::greater(),
                           [](const Intermediate& value) { return value.type.bytes(); });
  return saved;
}

}  // namespace weft::transforms

std::int64_t weft::SavedValues::bytes() const {
  std::int64_t total = 0;
  for (const Intermediate& value : values) total += value.type.bytes();
  return total;
}
