#include "transforms/src/linearize.h"

#include <functional>

#include "transforms/src/simplify.h"
#include "transforms/src/transpose.h"

namespace weft::transforms {

using namespace ir;

Linearization::Linearization(const GraphPtr& graph, const Arrays& arguments, const Mask& wrt,
                             Purpose purpose)
    : wrt_types_(filter(types_of(arguments), wrt)) {
  const Mask with_tangent = each(range(0, count(arguments)),
                                 [&](int i) { return wrt[i] && is_inexact(arguments[i].dtype()); });
  // Simplifying first turns unchanged carries into consts, which are never stacked.
  const DerivativeGraph forward = jvp(simplify(graph), with_tangent, purpose);
  has_tangent_ = forward.nonzero;

  const std::size_t num_results = graph->results.size();
  Stages stages(arguments.size(), Stage::kHeld);
  stages.resize(forward.graph->num_params, Stage::kLinear);
  Mask is_tangent(num_results);
  is_tangent.resize(forward.graph->results.size(), true);
  const Split halves = split(forward.graph, stages, is_tangent, Policy::kSave);
  if (halves.linear != is_tangent) fail_nonlinear("a primal result");

  const Arrays first = ir::bind({Op::kCall, {}, {halves.first}}, arguments);
  results_ = sublist(first, 0, num_results);
  linear_ = halves.second;
  Arrays params = arguments;
  params.resize(stages.size());
  residuals_ = join(filter(params, halves.passed), sublist(first, num_results));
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
  const DerivativeGraph backward = transpose(linear_, linear, Mask(linear.size()), nonzero(cts));
  const Arrays out = ir::bind({Op::kCall, {}, {backward.graph}}, compact(join(residuals_, cts)));
  const Arrays pulled = filter(spread(out, backward.nonzero), linear);
  return materialize(spread(pulled, inexact(wrt_types_)), wrt_types_);
}

}  // namespace weft::transforms
