#include "ir/src/analysis/sources.h"

#include <algorithm>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/memo.h"

namespace weft::ir {
namespace {

/// After any number of steps, a carry has a source only if each step takes it from itself.
Sources loop_sources(const Equation& loop, const Graph& step) {
  const std::vector<int> carried = carried_inputs(loop);
  Sources result = sources(step);
  for (int i = 0; i < count(result); ++i) {
    if (i >= count(carried) || !result[i].is_in_place_of(carried[i])) result[i] = {};
  }
  return result;
}

Source map_source(const Equation& map) {
  if (map.is(ScalarOp::kStopGradient)) return {0, Change::kDerivative};
  // It writes nothing, but is there so that no pass takes its output for its operand.
  return map.is(ScalarOp::kOpaque) ? Source{0, Change::kWindows} : Source{};
}

}  // namespace

std::vector<int> carried_inputs(const Equation& equation) {
  if (equation.op == Op::kWhile) {
    return range(equation.as<WhileAttrs>().num_consts, count(equation.inputs));
  }
  if (equation.op != Op::kScan) return {};
  const auto& scan = equation.as<ScanAttrs>();
  return range(scan.num_consts, scan.num_consts + scan.num_carry);
}

Sources output_sources(const Graph& graph, const Equation& equation) {
  switch (equation.op) {
    case Op::kScatter: return {{0, Change::kWindows}};
    case Op::kMap: return {map_source(equation)};
    case Op::kBroadcast:
    case Op::kReshape:
    case Op::kTranspose:
    case Op::kSlice: {
      const auto view = Rearrangement::of(equation, graph.types[equation.inputs[0]].shape);
      return {view ? Source{0, Change::kNone, *view} : Source{}};
    }
    case Op::kCall:
    case Op::kComposite:
    case Op::kRemat: return sources(*equation.bodies[0]);
    case Op::kCustom:
      return each(sources(*equation.bodies[0]), [](const Source& source) {
        return Source{source.param, Change::kDerivative, source.view};
      });
    case Op::kScan: return loop_sources(equation, *equation.bodies[0]);
    case Op::kWhile: return loop_sources(equation, *equation.bodies[1]);
    case Op::kCond:
      return each(common_sources(equation.bodies), [](const Source& source) {
        // Only a cond that has not been through `sink_views` returns a view.
        if (source.param < 0 || !source.view.is_identity()) return Source{};
        return Source{source.param + 1, source.change};
      });
    case Op::kConstant:
    case Op::kIota:
    case Op::kConcat:
    case Op::kReduce:
    case Op::kDot:
    case Op::kArgsort:
    case Op::kGather:
    case Op::kAssociativeScan:
    case Op::kCollective:
    case Op::kSelf:
    case Op::kEffect:
    case Op::kExtension: return Sources(equation.outputs.size());
  }
  unreachable("op");
}

Sources var_sources(const Graph& body) {
  Sources of_var(body.types.size());
  for (int i = 0; i < body.num_params; ++i) of_var[i].param = i;
  for (const Equation& equation : body.equations) {
    const Sources outputs = output_sources(body, equation);
    for (int i = 0; i < count(outputs); ++i) {
      if (outputs[i].param < 0) continue;
      const Source& input = of_var[equation.inputs[outputs[i].param]];
      if (input.param < 0 || input.view.is_long()) continue;
      of_var[equation.outputs[i]] = {input.param, std::max(input.change, outputs[i].change),
                                     input.view.then(outputs[i].view)};
    }
  }
  return of_var;
}

Sources sources(const Graph& body) {
  return memoize("sources", body, [&] { return pick(var_sources(body), body.results); });
}

Sources common_sources(const std::vector<GraphPtr>& branches) {
  Sources common = sources(*branches[0]);
  for (const GraphPtr& branch : sublist(branches, 1)) {
    const Sources own = sources(*branch);
    for (int i = 0; i < count(own); ++i) {
      Source& so_far = common[i];
      if (own[i].param == so_far.param && own[i].view == so_far.view) {
        so_far.change = std::max(so_far.change, own[i].change);
        continue;
      }
      if (so_far.param < 0 || (own[i].is_written() && !so_far.is_written())) so_far = own[i];
      so_far.change = std::max(so_far.change, Change::kAll);
    }
  }
  return common;
}

}  // namespace weft::ir
