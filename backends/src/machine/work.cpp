#include "backends/src/machine/work.h"

#include <algorithm>

#include "ir/src/core/diagnostics.h"

namespace weft::backends {
namespace {

constexpr double kSortCost = 100;  // for each element

}  // namespace

double work(const Graph& graph) {
  double total = 0;
  for (const Equation& equation : graph.equations) total += work(graph, equation);
  return total;
}

// There is no default, so that a new op cannot cost nothing unless it says so.
double work(const Graph& graph, const Equation& equation) {
  const auto in = [&](int k) {
    return static_cast<double>(graph.types[equation.inputs[k]].size());
  };
  double out = 0;
  for (const Var v : equation.outputs) out += static_cast<double>(graph.types[v].size());
  double inside = 0;
  for (const GraphPtr& body : equation.bodies) inside += work(*body);
  switch (equation.op) {
    case Op::kMap: return out * ir::info(equation.as<ir::MapAttrs>().op).cost;
    case Op::kDot: return out * static_cast<double>(contracted_size(graph, equation));
    case Op::kReduce: return in(0);
    case Op::kArgsort: return in(0) * kSortCost;
    case Op::kScatter: return in(1);
    case Op::kGather:
    case Op::kExtension: return out;
    case Op::kScan:
    case Op::kWhile:
    case Op::kCond:
    case Op::kAssociativeScan:
    case Op::kCall:
    case Op::kComposite:
    case Op::kRemat:
    case Op::kCustom: return inside * trips(equation);
    // These become part of the formula that uses them,
    case Op::kConstant:
    case Op::kIota:
    case Op::kBroadcast:
    case Op::kReshape:
    case Op::kTranspose:
    case Op::kSlice:
    case Op::kConcat:
    // and these are the host's, or are gone by now.
    case Op::kEffect:
    case Op::kCollective:
    case Op::kSelf: return 0;
  }
  ir::unreachable("op");
}

double reuse(const Graph& graph, const Equation& equation, int operand) {
  const std::int64_t size = graph.types[equation.inputs[operand]].size();
  return work(graph, equation) / static_cast<double>(std::max<std::int64_t>(size, 1));
}

double least_reuse(const Graph& graph, const Equation& dot) {
  return std::min(reuse(graph, dot, 0), reuse(graph, dot, 1));
}

double trips(const Equation& equation) {
  if (equation.op == Op::kScan) return static_cast<double>(equation.as<ir::ScanAttrs>().length);
  return equation.op == Op::kWhile ? kAssumedWhileTrips : 1;
}

std::int64_t contracted_size(const Graph& graph, const Equation& dot) {
  const Shape& left = graph.types[dot.inputs[0]].shape;
  return product(ir::pick(left, dot.as<ir::DotAttrs>().lhs_contract));
}

}  // namespace weft::backends
