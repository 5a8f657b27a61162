#include "backends/src/passes/subgraphs.h"

#include <algorithm>
#include <utility>

#include "ir/src/trace/trace.h"

namespace weft::backends {
namespace {

constexpr double kSortCost = 100;  // for each element

bool has_op(const ir::Graph& graph, ir::Op op) {
  return std::ranges::any_of(graph.equations, [&](const ir::Equation& equation) {
    return equation.op == op || std::ranges::any_of(equation.bodies, [&](const auto& body) {
             return has_op(*body, op);
           });
  });
}

}  // namespace

ir::GraphPtr extract(ir::Graph graph, const ir::Vars& inputs, const ir::Vars& outputs) {
  ir::Mask given(graph.types.size());
  for (const ir::Var v : inputs) given[v] = true;
  std::erase_if(graph.equations, [&](const ir::Equation& equation) {
    return ir::contains(ir::pick(given, equation.outputs), true);
  });
  graph.results = outputs;
  return ir::finish(std::move(graph), inputs);
}

ir::Primitive with_bodies(ir::Primitive primitive,
                          absl::FunctionRef<ir::GraphPtr(const ir::GraphPtr&)> pass) {
  for (ir::GraphPtr& body : primitive.bodies) body = pass(body);
  return primitive;
}

ir::GraphPtr replace_op(
    const ir::GraphPtr& graph, ir::Op op,
    absl::FunctionRef<ir::Arrays(const ir::Primitive&, const ir::Arrays&)> rule) {
  if (!has_op(*graph, op)) return graph;
  const auto in_body = [&](const ir::GraphPtr& body) { return replace_op(body, op, rule); };
  return ir::build_graph(graph->param_types(), [&](const ir::Arrays& arguments) {
    return ir::rewrite(*graph, arguments, [&](const ir::Equation& equation, const ir::Arrays& in) {
      const ir::Primitive p = with_bodies(equation, in_body);
      return p.op == op ? rule(p, in) : ir::bind(p, in);
    });
  });
}

bool has_bodies(const ir::Graph& graph) {
  return std::any_of(graph.equations.begin(), graph.equations.end(),
                     [](const ir::Equation& equation) { return !equation.bodies.empty(); });
}

bool widens(const ir::Graph& graph, const ir::Equation& equation) {
  return equation.is(ir::ScalarOp::kConvert) && graph.types[equation.inputs[0]].dtype == f32 &&
         graph.types[equation.outputs[0]].dtype == f64;
}

double work(const ir::Graph& graph) {
  double total = 0;
  for (const ir::Equation& equation : graph.equations) total += work(graph, equation);
  return total;
}

double work(const ir::Graph& graph, const ir::Equation& equation) {
  const auto size = [&](ir::Var v) { return static_cast<double>(graph.types[v].size()); };
  if (equation.op == ir::Op::kMap) {
    return size(equation.outputs[0]) * ir::info(equation.as<ir::MapAttrs>().op).cost;
  }
  if (equation.op == ir::Op::kDot) {
    return size(equation.outputs[0]) * static_cast<double>(contracted_size(graph, equation));
  }
  if (equation.op == ir::Op::kReduce) return size(equation.inputs[0]);
  if (equation.op == ir::Op::kArgsort) return size(equation.inputs[0]) * kSortCost;
  if (equation.op == ir::Op::kGather) return size(equation.outputs[0]);
  if (equation.op == ir::Op::kScatter) return size(equation.inputs[1]);
  double inside = 0;
  for (const ir::GraphPtr& body : equation.bodies) inside += work(*body);
  return inside * trips(equation);
}

double trips(const ir::Equation& equation) {
  if (equation.op == ir::Op::kScan) return static_cast<double>(equation.as<ir::ScanAttrs>().length);
  return equation.op == ir::Op::kWhile ? kAssumedWhileTrips : 1;
}

std::int64_t contracted_size(const ir::Graph& graph, const ir::Equation& dot) {
  return Type{f32, ir::pick(graph.types[dot.inputs[0]].shape, dot.as<ir::DotAttrs>().lhs_contract)}
      .size();
}

}  // namespace weft::backends
