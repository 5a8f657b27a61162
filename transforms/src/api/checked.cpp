// The front end of `checked`: the instrumented function, and then one callback if it found a fault.
#include <weft/checked.h>
#include "ir/src/ops/ops.h"

#include "ir/src/control/effect_call.h"
#include "ir/src/core/memo.h"
#include "ir/src/trace/effects.h"
#include "ir/src/trace/user_function.h"
#include "transforms/src/check/report.h"
#include "transforms/src/check/rules.h"

namespace weft::detail {

using namespace ir;
using namespace transforms;

namespace {

/// (params...) -> (results..., whether there is a fault, its mark, witnesses...)
GraphPtr with_verdict(const Timeline& timeline, const Graph& program) {
  return build_graph(program.param_types(), [&](const Arrays& in) {
    const Moment start = Moment::first();
    const auto [results, alarm] = inline_instrumented(
        timeline, program, start, each(in, [](const Array& x) { return Marked{x}; }));
    Array mark = earlier(constant(u64, 0), alarm.mark);
    for (int i = 0; i < count(results); ++i) {
      Array marks = results[i].marks;
      if (is_inexact(results[i].value.dtype())) {
        const Array passed_in = start.after(timeline.span(program) + i).mark();
        marks = earlier(marks, only_where(isnan(results[i].value), passed_in));
      }
      mark = earlier(mark, earliest(marks));
    }
    return join(values_of(results), Arrays{mark >= kLeastFault, mark}, alarm.witnesses);
  });
}

/// Under vmap, that of the lane whose fault began first.
Finding first_finding(const EffectCall& call) {
  const auto mark = [&](std::int64_t lane) { return call.scalar<std::uint64_t>(0, lane); };
  const std::int64_t lane = *std::ranges::max_element(call.active_lanes(), {}, mark);
  return {mark(lane), sublist(call.operands(lane), 1), call.coordinates(lane)};
}

}  // namespace

// The graph that explains a mark is held by the callback, which is an argument of the compiled
// code. So functions that differ only in their source lines share that code, and each cites its
// own.
Leaves call_checked(FlatCall& call, Location where) {
  const OpScope scope("checked", where);
  ResultNumbers results;
  const Traced traced = trace_user_readable(call, &results);
  const GraphPtr& program = traced.graph;
  const Timeline timeline(*program);
  const GraphPtr checked =
      memoize("checked", *program, [&] { return with_verdict(timeline, *program); });
  const Arrays out = ir::bind({Op::kCall, {}, {checked}}, inputs_for(traced, call.arguments));
  const std::size_t num_results = program->results.size();
  bind_callback(
      [=](const EffectCall& found) { report(timeline, *program, first_finding(found), where); },
      out[num_results], sublist(out, num_results + 1));
  return results.to_leaves(sublist(out, 0, num_results));
}

}  // namespace weft::detail
