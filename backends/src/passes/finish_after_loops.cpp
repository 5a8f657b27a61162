// A carry that no step reads, such as the latest loss or an integrator's energy, matters only as
// the last step leaves it. The loop carries what it is computed from instead, and it is computed
// once.
#include <optional>

#include "backends/src/machine/work.h"
#include "backends/src/passes/more_carries.h"
#include "backends/src/passes/passes.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/analysis/holds.h"
#include "ir/src/analysis/subgraph.h"
#include "ir/src/control/bind.h"
#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

/// A step, without what only some of its carries need.
struct Ending {
  Mask is_late;   // of each result
  Vars saved;     // what the rest of the step has anyway, and the late results are computed from
  GraphPtr rest;  // from the consts and those
};

/// What the graph must compute for `results`, and for its effects.
Mask needed_for(const Graph& graph, Vars results) {
  for (const Equation& e : graph.equations) {
    if (ir::holds_effects(e)) results = ir::join(results, e.inputs, e.outputs);
  }
  return ir::needed_given(graph, results, Mask(graph.types.size()));
}

/// For each carry, whether the loop's test reads it. Empty if the loop must stay as it is: a test
/// is made once more, to tell whether any step ran.
Mask tested_carries(const Primitive& loop) {
  if (const auto* scan = std::get_if<ir::ScanAttrs>(&loop.attrs))
    return Mask(scan->length > 1 ? scan->num_carry : 0);
  const Graph& test = *loop.bodies[0];
  if (test.has_effects || ir::holds(test, Op::kExtension)) return {};
  return ir::sublist(needed_for(test, test.results), consts_of(loop), test.num_params);
}

std::optional<Ending> find_ending(const Primitive& loop) {
  const Graph& step = *loop.bodies.back();
  const int consts = consts_of(loop);
  const Mask is_tested = tested_carries(loop);
  const Mask is_read = needed_for(step, step.results);
  Mask is_late(step.results.size());
  for (int i = 0; i < ir::count(is_tested); ++i) is_late[i] = !is_tested[i] && !is_read[consts + i];
  if (!ir::contains(is_late, true)) return std::nullopt;
  Mask given = needed_for(step, ir::filter(step.results, is_late, false));
  for (int i = 0; i < ir::count(is_late); ++i) is_late[i] = is_late[i] && !given[step.results[i]];
  // Views and constants are made again.
  for (const Equation& e : step.equations) {
    if (work(step, e) == 0 && e.outputs.size() == 1 && e.bodies.empty() && !ir::holds_effects(e))
      given[e.outputs[0]] = false;
  }
  const Vars late = ir::filter(step.results, is_late);
  const Mask reached = ir::needed_given(step, late, given);
  Vars saved;
  std::int64_t elements = 0;
  for (Var v = consts; v < ir::count(step.types); ++v) {
    if (!reached[v] || (!given[v] && v >= step.num_params)) continue;
    saved.push_back(v);
    elements += step.types[v].size();
  }
  const GraphPtr rest = ir::subgraph(step, ir::join(ir::range(0, consts), saved), late);
  const double spared = work(*rest);
  if (spared <= static_cast<double>(ir::kCheapCost * elements) ||
      spared * ir::kCheapCost < work(step))
    return std::nullopt;
  return Ending{is_late, saved, rest};
}

Arrays finish_after(const Primitive& loop, const Arrays& in) {
  const std::optional<Ending> ending = find_ending(loop);
  if (!ending) return ir::bind(loop, in);
  const Arrays all = bind_carrying(
      loop, in,
      {ir::pick(loop.bodies.back()->types, ending->saved), ending->saved, ending->is_late},
      [](const Array& /*carry*/, const Array& source) { return source; });
  Arrays out = ir::sublist(all, ending->saved.size());
  const auto finish = [&](const Arrays& /*none*/) {
    return ir::inline_graph(*ending->rest, ir::join(ir::sublist(in, 0, consts_of(loop)),
                                                    ir::sublist(all, 0, ending->saved.size())));
  };
  const auto as_they_began = [&](const Arrays& /*none*/) {
    return ir::filter(out, ending->is_late);
  };
  const Arrays late =
      loop.op == Op::kScan
          ? finish({})
          : ir::bind_cond(ir::convert(ir::inline_graph(*loop.bodies[0], in)[0], i32),
                          {ir::trace({}, as_they_began), ir::trace({}, finish)}, {});
  for (int i = 0, next = 0; i < ir::count(out); ++i) {
    if (ending->is_late[i]) out[i] = late[next++];
  }
  return out;
}

}  // namespace

GraphPtr finish_after_loops(const GraphPtr& graph) {
  const auto has_ending = [](const Graph& /*around*/, const Equation& e) {
    return (e.op == Op::kScan || e.op == Op::kWhile) && find_ending(e).has_value();
  };
  return replace_if(graph, has_ending, finish_after);
}

}  // namespace weft::backends
