#include "backends/src/passes/lane_loops.h"

#include <algorithm>

namespace weft::backends {
namespace {

/// The parameter whose entries the test asks whether any is set, or -1.
Var tested_mask(const Graph& test) {
  if (test.equations.size() != 1 || test.equations[0].op != Op::kReduce) return -1;
  const Var mask = test.equations[0].inputs[0];
  return test.equations[0].as<ir::ReduceAttrs>().op == ScalarOp::kMax &&
                 test.types[mask].rank() == 1
             ? mask
             : -1;
}

}  // namespace

bool stops_lane_by_lane(const Equation& loop) {
  if (loop.op != Op::kWhile) return false;
  const int first = loop.as<ir::WhileAttrs>().num_consts;
  const Var mask = tested_mask(*loop.bodies[0]);
  if (mask < first) return false;

  const Graph& step = *loop.bodies[1];
  const auto definitions = ir::definitions(step);
  const auto is_mask = [&](Var v) {
    const Equation* view = definitions[v];
    return v == mask || (view != nullptr && view->op == Op::kBroadcast && view->inputs[0] == mask);
  };
  return std::ranges::all_of(ir::range(first, step.num_params), [&](Var carry) {
    const Equation* update = definitions[step.results[carry - first]];
    if (update == nullptr) return false;
    if (carry == mask) return update->is(ScalarOp::kAnd) && ir::contains(update->inputs, mask);
    return update->is(ScalarOp::kSelect) && is_mask(update->inputs[0]) &&
           update->inputs[2] == carry;
  });
}

}  // namespace weft::backends
