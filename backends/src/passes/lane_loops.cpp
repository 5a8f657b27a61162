#include "backends/src/passes/lane_loops.h"

#include <algorithm>
#include "ir/src/core/memo.h"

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

/// What a step does in the lanes where its mask is clear.
class IdleLanes {
 public:
  IdleLanes(const Graph& step, Var mask) : definitions_(ir::definitions(step)), mask_(mask) {}

  bool is_clear(Var v, int depth = 0) const {
    const Equation* e = definitions_[v];
    if (e == nullptr || depth > ir::kShortSearch) return v == mask_;
    return (e->op == Op::kBroadcast || e->op == Op::kReshape || e->is(ScalarOp::kAnd)) &&
           std::ranges::any_of(e->inputs, [&](Var in) { return is_clear(in, depth + 1); });
  }

  /// Whether `v` is still the `carry` there.
  bool keeps(Var v, Var carry) const {
    while (v >= 0 && definitions_[v] != nullptr) v = same_as(v);
    return v == carry;
  }

 private:
  /// An input that `v` equals there, or -1.
  Var same_as(Var v) const {
    const Equation& e = *definitions_[v];
    if (e.is(ScalarOp::kSelect)) return is_clear(e.inputs[0]) ? e.inputs[2] : -1;
    if (e.op == Op::kScatter) return changes_nothing(e) ? e.inputs[0] : -1;
    if (!stops_lane_by_lane(e) || !is_clear(e.inputs[tested_mask(*e.bodies[0])])) return -1;
    return e.inputs[e.as<ir::WhileAttrs>().num_consts + v - e.outputs[0]];
  }

  /// It writes what is there already, or adds zeros.
  bool changes_nothing(const Equation& scatter) const {
    const Equation* choice = definitions_[scatter.inputs[1]];
    if (choice == nullptr || !choice->is(ScalarOp::kSelect) || !is_clear(choice->inputs[0])) return false;
    const Equation* idle = definitions_[choice->inputs[2]];
    while (idle != nullptr && idle->op == Op::kBroadcast) idle = definitions_[idle->inputs[0]];
    if (idle == nullptr) return false;
    const auto& attrs = scatter.as<ir::IndexAttrs>();
    if (attrs.add) {
      if (idle->op != Op::kConstant) return false;
      const detail::Scalar number = ir::to_scalar(idle->as<ir::ConstantAttrs>().value);
      return number.real == 0 && number.integer == 0;
    }
    if (idle->op != Op::kGather || idle->inputs != ir::erased(scatter.inputs, 1)) return false;
    const auto& read = idle->as<ir::IndexAttrs>();
    return read.axes == attrs.axes && read.drop == attrs.drop && read.operand_batch == attrs.operand_batch &&
           read.index_batch == attrs.index_batch;
  }

  std::vector<const Equation*> definitions_;
  Var mask_;
};

}  // namespace

bool stops_lane_by_lane(const Equation& loop) {
  if (loop.op != Op::kWhile) return false;
  const int first = loop.as<ir::WhileAttrs>().num_consts;
  const Var mask = tested_mask(*loop.bodies[0]);
  if (mask < first) return false;
  const Graph& step = *loop.bodies[1];
  const auto compute = [&] {
    const IdleLanes idle(step, mask);
    return std::ranges::all_of(ir::range(first, step.num_params), [&](Var carry) {
      const Var next = step.results[carry - first];
      return carry == mask ? idle.is_clear(next) : idle.keeps(next, carry);
    });
  };
  return ir::memoize("stops_lane_by_lane", step, compute, mask, first);
}

}  // namespace weft::backends
