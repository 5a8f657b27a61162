// The save policies: which known values cross from the first half to the second.
#include "ir/src/analysis/networks.h"
#include "ir/src/core/thresholds.h"
#include "transforms/src/split/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

constexpr int kTooDear = INT32_MAX;
/// What it costs to save a byte and fetch it again, in ScalarOpInfo's units.
constexpr std::int64_t kByteCost = kCheapCost;
/// Larger arrays count as this large, so that no sum of capacities overflows.
constexpr std::int64_t kMaxCounted = std::int64_t{1} << 40;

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
      return cost <= kCheapCost ? cost : kTooDear;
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
    case Op::kComposite:
    case Op::kRemat:
    case Op::kCustom:
    case Op::kCollective:
    case Op::kSelf:
    case Op::kEffect:
    case Op::kExtension: return kTooDear;
  }
  unreachable("op");
}

/// What the known products and composites read and write. A GPU has those in memory in any case,
/// and it is for its half types that a write the less counts.
Mask at_products(const Graph& graph, const Stages& stages) {
  Mask found(graph.types.size());
  for (auto e = graph.equations.rbegin(); e != graph.equations.rend(); ++e) {
    if (e->outputs.empty() || stages[e->outputs[0]] == Stage::kLinear) continue;
    const bool stores = e->op == Op::kDot || e->op == Op::kComposite;
    if (!stores && !(is_free(*e) && found[e->outputs[0]])) continue;
    for (const Var v : join(e->inputs, e->outputs)) found[v] = true;
  }
  return found;
}

/// The cheapest values from which the wanted ones follow, as a minimum cut. Each known value is an
/// arc, cut if it is saved. Its tail is fed by its operands, and by the source with what it costs
/// to compute again. For y = tanh(x) that finds that 1 - y * y needs only y, and for dropout, that
/// the mask is smaller than what it is made from and what is made from it.
Mask cheapest_cut(const Graph& graph, const Stages& stages, const Vars& wanted) {
  const int n = count(graph.types);
  const int source = 2 * n;
  const int sink = source + 1;
  const auto head = [&](Var v) { return n + v; };
  const auto known = [&](const Vars& vars) {
    return filter(vars, each(vars, [&](Var v) { return stages[v] == Stage::kKnown; }));
  };
  const Mask needed = needed_by(graph, wanted);
  // What only the second half uses is computed once, whichever half does it.
  const Mask in_first = needed_by(graph, known(graph.results));
  const std::vector<const Equation*> defined_by = definitions(graph);

  const Mask in_memory = at_products(graph, stages);
  std::vector<Arc> arcs;
  for (const Var v : known(wanted)) arcs.push_back({head(v), sink});
  for (const Var v : known(filter(range(0, n), needed))) {
    const Type& type = graph.types[v];
    const bool is_written = is_half(type.dtype) && in_memory[v];
    arcs.push_back(
        {v, head(v), (kByteCost - (is_written ? 2 : 0)) * std::min(type.bytes(), kMaxCounted)});
    const int cost = defined_by[v] != nullptr ? cost_to_repeat(*defined_by[v]) : kTooDear;
    if (cost == kTooDear) {
      arcs.push_back({source, v});
      continue;
    }
    if (in_first[v]) arcs.push_back({source, v, cost * std::min(type.size(), kMaxCounted)});
    for (const Var x : known(defined_by[v]->inputs)) arcs.push_back({head(x), v});
  }
  const Mask early = source_side(sink + 1, arcs, source, sink);
  // What lies wholly before the cut is never reached from what is wanted.
  return sublist(early, 0, n);
}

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
                                        : cheapest_cut(graph, stages, wanted);
  std::fill_n(given.begin(), graph.num_params, true);
  return given;
}

}  // namespace weft::transforms
