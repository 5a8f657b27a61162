// The save policies: which known values cross from the first half to the second.
#include "transforms/src/split/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

// In ScalarOpInfo's units. Arithmetic, division and square roots cost less than a store and a load
// that miss the cache; transcendental functions cost more.
constexpr int kCheapOp = 8;
constexpr int kCheapChain = 32;
constexpr int kTooDear = kCheapChain + 1;

int cost_to_repeat(const Equation& equation) {
  switch (equation.op) {
    case Op::kConstant:
    case Op::kIota:
    case Op::kBroadcast:
    case Op::kReshape:
    case Op::kTranspose:
    case Op::kSlice: return 0;
    case Op::kConcat:
    case Op::kGather: return 1;
    case Op::kMap: {
      const int cost = info(equation.as<MapAttrs>().op).cost;
      return cost <= kCheapOp ? cost : kTooDear;
    }
    case Op::kReduce:
    case Op::kDot:
    case Op::kArgsort:
    case Op::kScatter:
    case Op::kScan:
    case Op::kWhile:
    case Op::kCond:
    case Op::kAssociativeScan:
    case Op::kCall:
    case Op::kRemat:
    case Op::kCustom:
    case Op::kCollective:
    case Op::kSelf:
    case Op::kEffect:
    case Op::kExtension: return kTooDear;
  }
  unreachable("op");
}

Vars distinct(Vars vars) {
  std::sort(vars.begin(), vars.end());
  vars.erase(std::unique(vars.begin(), vars.end()), vars.end());
  return vars;
}

/// A greedy cut, in three sweeps. For y = tanh(x) it finds that 1 - y * y needs only y, and for
/// dropout, that the mask is smaller than what it is made from and what is made from it.
class CheapestCut {
 public:
  CheapestCut(const Graph& graph, const Stages& stages, const Vars& wanted)
      : graph_(graph), stages_(stages), saved_(graph.types.size()), price_(graph.types.size()) {
    for (const Var v : wanted) saved_[v] = stages[v] == Stage::kKnown;
  }

  Mask choose() && {
    set_prices();
    move_to_sources();
    drop_derivable();
    return std::move(saved_);
  }

 private:
  bool is_cheap(const Equation& equation) const {
    return cost_to_repeat(equation) < kTooDear && stages_[equation.outputs[0]] == Stage::kKnown;
  }

  std::int64_t price_of(const Vars& vars) const {
    std::int64_t total = 0;
    for (const Var v : distinct(vars)) total += price_[v];
    return total;
  }

  /// A value's price is the fewest bytes from which it can be had cheaply.
  void set_prices() {
    for (Var v = 0; v < count(price_); ++v) {
      if (stages_[v] == Stage::kKnown) price_[v] = graph_.types[v].bytes();
    }
    for (const Equation& equation : graph_.equations) {
      if (!is_cheap(equation)) continue;
      std::int64_t& price = price_[equation.outputs[0]];
      price = std::min(price, price_of(equation.inputs));
    }
  }

  /// Saves a cheap value's operands in its place when they are no larger, as others may share them.
  void move_to_sources() {
    std::vector<int> spent(saved_.size());
    for (auto equation = graph_.equations.rbegin(); equation != graph_.equations.rend();
         ++equation) {
      if (!is_cheap(*equation) || !saved_[equation->outputs[0]]) continue;
      const Var y = equation->outputs[0];
      const Vars unsaved = filter(equation->inputs, pick(saved_, equation->inputs), false);
      const int chain = spent[y] + cost_to_repeat(*equation);
      if (chain > kCheapChain || price_of(unsaved) > graph_.types[y].bytes()) continue;
      saved_[y] = false;
      for (const Var x : equation->inputs) {
        saved_[x] = stages_[x] == Stage::kKnown;
        spent[x] = std::max(spent[x], chain);
      }
    }
  }

  /// Does not save what is cheap to compute from the rest.
  void drop_derivable() {
    std::vector<int> effort(saved_.size());
    for (Var v = 0; v < count(effort); ++v) {
      if (stages_[v] == Stage::kKnown && !saved_[v]) effort[v] = kTooDear;
    }
    for (const Equation& equation : graph_.equations) {
      if (!is_cheap(equation)) continue;
      int chain = 0;
      for (const Var x : equation.inputs) chain = std::max(chain, effort[x]);
      chain += cost_to_repeat(equation);
      if (chain > kCheapChain) continue;
      saved_[equation.outputs[0]] = false;
      effort[equation.outputs[0]] = chain;
    }
  }

  const Graph& graph_;
  const Stages& stages_;
  Mask saved_;
  std::vector<std::int64_t> price_;
};

/// Remat starts again from the parameters. But where it would keep a large one, such as a loop's
/// memory, only to read a little of it, it keeps that little instead.
Mask parts_read(const Graph& graph, const Stages& stages, const Vars& wanted) {
  // A value's price is the fewest bytes that stand in for it: its own, or those of what is read.
  std::vector<std::int64_t> price(graph.types.size());
  const auto charge = [&](Var v, std::int64_t bytes) {
    price[v] += std::min(bytes, graph.types[v].bytes() - price[v]);
  };
  for (const Var v : wanted) charge(v, graph.types[v].bytes());
  for (auto equation = graph.equations.rbegin(); equation != graph.equations.rend(); ++equation) {
    for (const std::int64_t read : pick(price, equation->outputs)) {
      for (int i = 0; i < count(equation->inputs) && read > 0; ++i) {
        const Var x = equation->inputs[i];
        charge(x, reads_part(*equation, i) ? read : graph.types[x].bytes());
      }
    }
  }

  const auto is_partly_read = [&](Var v) { return price[v] < graph.types[v].bytes(); };
  Mask dropped(graph.types.size());
  Mask saved(graph.types.size());
  for (Var v = 0; v < graph.num_params; ++v) {
    dropped[v] = stages[v] == Stage::kKnown && is_partly_read(v);
  }
  for (const Equation& equation : graph.equations) {
    if (!contains(pick(dropped, equation.inputs), true)) continue;
    for (const Var y : equation.outputs) (is_partly_read(y) ? dropped : saved)[y] = true;
  }
  return saved;
}

}  // namespace

bool is_free(const Primitive& p) {
  const std::vector<Op> ops = {Op::kConstant, Op::kIota,      Op::kBroadcast,
                               Op::kReshape,  Op::kTranspose, Op::kSlice};
  return contains(ops, p.op) || p.is(ScalarOp::kStopGradient) || p.is(ScalarOp::kOpaque);
}

bool reads_part(const Equation& equation, int operand) {
  const bool moves = is_free(equation) || equation.op == Op::kGather || equation.op == Op::kScatter;
  return !equation.bodies.empty() || (operand == 0 && moves);
}

Mask choose_residuals(const Graph& graph, const Stages& stages, const Vars& wanted, Policy policy) {
  Mask given = policy == Policy::kRemat ? parts_read(graph, stages, wanted)
                                        : CheapestCut(graph, stages, wanted).choose();
  std::fill_n(given.begin(), graph.num_params, true);
  return given;
}

}  // namespace weft::transforms
