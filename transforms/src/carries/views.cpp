#include "transforms/src/carries/views.h"

#include <utility>
#include <vector>

#include "ir/src/analysis/holds.h"
#include "ir/src/analysis/sources.h"
#include "ir/src/core/memo.h"
#include "ir/src/trace/build.h"

namespace weft::transforms {

using namespace ir;

namespace {

std::vector<Viewed> cond_on_bases(const Primitive& cond, const Array& index,
                                  const std::vector<Viewed>& operands) {
  std::vector<Traced> branches = each(cond.bodies, [&](const GraphPtr& branch) {
    return ir::trace({}, [&](const Arrays& /*none*/) {
      return inline_graph(*branch, each(operands, [](const Viewed& x) { return x.value(); }));
    });
  });
  const Arrays bases = share_captures(branches);
  const auto sunk = each(branches, [](const Traced& branch) { return sink_views(branch.graph); });
  const Sources source = common_sources(sunk);
  const std::vector<int> results = range(0, count(source));
  const auto bodies = each(sunk, [&](const GraphPtr& branch) {
    return build_graph(branch->param_types(), [&](const Arrays& in) {
      const Arrays out = inline_graph(*branch, in);
      return each(results, [&](int i) { return Viewed::behind(out[i], source[i].view).base; });
    });
  });
  const Arrays out = ir::bind({Op::kCond, {}, bodies}, inserted(bases, 0, index));
  return each(results, [&](int i) { return Viewed{out[i], source[i].view}; });
}

Arrays inline_sunk(const Graph& graph, const Arrays& arguments) {
  std::vector<Viewed> seen = each(arguments, [](const Array& x) { return Viewed{x}; });
  seen.resize(graph.types.size());
  return rewrite(graph, arguments, [&](const Equation& equation, const Arrays& in) {
    const Vars& outputs = equation.outputs;
    if (equation.op == Op::kCond) {
      const auto out = cond_on_bases(equation, in[0], pick(seen, sublist(equation.inputs, 1)));
      for (int i = 0; i < count(out); ++i) seen[outputs[i]] = out[i];
      return each(out, [](const Viewed& x) { return x.value(); });
    }
    Primitive sunk{equation.op, equation.attrs, equation.bodies};
    if (sunk.op != Op::kCustom) sunk.bodies = each(sunk.bodies, sink_views);
    Arrays out = ir::bind(std::move(sunk), in);
    const Sources source = output_sources(graph, equation);
    for (int i = 0; i < count(out); ++i) {
      seen[outputs[i]] = {out[i]};
      if (source[i].param < 0 || source[i].is_written()) continue;
      const auto& [base, view] = seen[equation.inputs[source[i].param]];
      if (!view.is_long()) seen[outputs[i]] = {base, view.then(source[i].view)};
    }
    return out;
  });
}

}  // namespace

Viewed Viewed::behind(const Array& value, const Rearrangement& view) {
  return {Viewed{value, view.inverse()}.value(), view};
}

Array Viewed::value() const {
  Array x = base;
  for (const Primitive& step : view.views()) x = bind_one(step, {x});
  return x;
}

GraphPtr sink_views(const GraphPtr& graph) {
  if (!holds(*graph, Op::kCond)) return graph;
  return memoize("sink_views", *graph, [&] {
    return build_graph(graph->param_types(),
                       [&](const Arrays& in) { return inline_sunk(*graph, in); });
  });
}

}  // namespace weft::transforms
