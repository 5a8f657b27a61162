#include "transforms/src/linearize/linearize.h"

#include <functional>

#include "ir/src/array/engine.h"
#include "ir/src/trace/accumulation.h"
#include "transforms/src/simplify/simplify.h"
#include "transforms/src/split/budget.h"
#include "transforms/src/transpose/transpose.h"

namespace weft::transforms {

using namespace ir;

namespace {

Halves halves_of(const GraphPtr& graph, const Mask& wrt, Purpose purpose) {
  const Mask with_tangent = each(range(0, graph->num_params), [&](Var v) {
    return wrt[v] && is_inexact(graph->types[v].dtype);
  });
  // Simplifying first turns unchanged carries into consts, which are never stacked.
  const DerivativeGraph forward = jvp(simplify(graph), with_tangent, purpose);

  Stages stages(graph->num_params, Stage::kHeld);
  stages.resize(forward.graph->num_params, Stage::kLinear);
  Mask is_tangent(graph->results.size());
  is_tangent.resize(forward.graph->results.size(), true);
  const Split halves = split(forward.graph, stages, is_tangent, Policy::kSave);
  if (halves.linear != is_tangent) fail_nonlinear("a primal result");
  return {halves, forward.nonzero};
}

/// Both halves as one program, whose scratch then includes the residuals.
GraphPtr there_and_back(const GraphPtr& graph, const Mask& wrt, Purpose purpose) {
  const Types params = graph->param_types();
  const bool forward = purpose == Purpose::kRun;
  return build_graph(
      join(params, forward ? filter(params, wrt) : graph->result_types()), [&](const Arrays& in) {
        const Linearization at(graph, sublist(in, 0, params.size()), wrt, purpose);
        const Arrays given = sublist(in, params.size());
        return join(at.results(), forward ? at.push_forward(given) : at.pull_back(given));
      });
}

void drop_unread_residuals(Halves& halves) {
  const Graph& first = *halves.first;
  const Graph& second = *halves.second;
  const GraphPtr tidy = simplify(halves.second);
  const std::size_t num_results = halves.has_tangent.size();
  const std::size_t num_passed = second.num_params - (first.results.size() - num_results);
  const Mask read = sublist(needed_by(*tidy, tidy->results), num_passed, second.num_params);
  if (!contains(read, false)) return;

  const Mask kept = join(Mask(num_passed, true), read);
  const Types params = second.param_types();
  halves.second = build_graph(filter(params, kept), [&](const Arrays& in) {
    return inline_graph(second, materialize(spread(in, kept), params));
  });
  halves.first = build_graph(first.param_types(), [&](const Arrays& in) {
    return filter(inline_graph(first, in), join(Mask(num_results, true), read));
  });
}

}  // namespace

Halves standalone_halves(const GraphPtr& graph, const Mask& wrt, Purpose purpose) {
  Halves halves = halves_of(graph, wrt, purpose);
  if (has_budget(*halves.first) || has_budget(*halves.second)) {
    const int choice = fitting_choice(there_and_back(graph, wrt, purpose), engine.planned_scratch);
    halves.first = with_choice(halves.first, choice);
    halves.second = with_choice(halves.second, choice);
  }
  drop_unread_residuals(halves);
  return halves;
}

Linearization::Linearization(const GraphPtr& graph, const Arrays& arguments, const Mask& wrt,
                             Purpose purpose)
    : wrt_types_(filter(types_of(arguments), wrt)) {
  const Halves halves = (values_are_known() ? standalone_halves : halves_of)(graph, wrt, purpose);
  const Arrays first = ir::bind({Op::kCall, {}, {halves.first}}, arguments);
  results_ = sublist(first, 0, graph->results.size());
  has_tangent_ = halves.has_tangent;
  linear_ = halves.second;
  Arrays params = arguments;
  params.resize(halves.passed.size());
  residuals_ = join(filter(params, halves.passed), sublist(first, results_.size()));
}

Arrays Linearization::push_forward(const Arrays& tangents) const {
  const Arrays given = filter(tangents, inexact(wrt_types_));
  auto next = given.begin();
  const Arrays arguments =
      each(residuals_, [&](const Array& x) { return has_value(x) ? x : *next++; });
  return materialize(spread(ir::bind({Op::kCall, {}, {linear_}}, arguments), has_tangent_),
                     types_of(results_));
}

Arrays Linearization::pull_back(const Arrays& cotangents) const {
  const Arrays cts = filter(cotangents, has_tangent_);
  const Mask linear = each(nonzero(residuals_), std::logical_not());
  const DerivativeGraph backward =
      transpose(linear_, linear, Widths(linear.size()), widths_of(cts));
  const Arrays out = ir::bind({Op::kCall, {}, {backward.graph}}, compact(join(residuals_, cts)));
  const Arrays pulled = filter(spread(out, backward.nonzero), linear);
  return rounded(spread(pulled, inexact(wrt_types_)), wrt_types_);
}

Arrays wide_pullback(const GraphPtr& graph, const Arrays& arguments, const Mask& wrt,
                     const Arrays& cotangents) {
  const Arrays wide = each(arguments, [](const Array& x) { return accumulable(x); });
  const GraphPtr narrowing = build_graph(types_of(wide), [&](const Arrays& in) {
    const auto narrow = [&](int i) { return convert(in[i], arguments[i].dtype()); };
    return inline_graph(*graph, each(range(0, count(in)), narrow));
  });
  return Linearization(narrowing, wide, wrt, Purpose::kTranspose).pull_back(cotangents);
}

}  // namespace weft::transforms
