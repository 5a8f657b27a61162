// Effects under `checked`. An assertion becomes data, and the others observe their operands.
#include "ir/src/ops/ops.h"

#include "ir/src/core/memo.h"
#include "transforms/src/check/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

bool is_assertion(const Equation& equation) {
  return equation.op == Op::kEffect &&
         equation.as<EffectAttrs>().kind == EffectAttrs::Kind::kAssertion;
}

/// What the first lane in which `when` is set sees of an operand.
Array in_first_lane(const Array& operand, const Array& when) {
  if (when.rank() == 0) return operand;
  const Shape own = sublist(operand.shape(), when.rank());
  if (when.size() == 0) return filled({operand.dtype(), own}, 0);
  const Array rows = broadcast_to(operand, join(when.shape(), own));
  return ir::reshape(rows, inserted(own, 0, when.size()))[argmax(when)];
}

}  // namespace

Types witness_types(const Graph& graph, const Equation& equation) {
  if (is_assertion(equation)) {
    const int lanes = graph.types[equation.inputs[0]].rank();
    return each(pick(graph.types, sublist(equation.inputs, 1)),
                [&](const Type& type) { return Type{type.dtype, sublist(type.shape, lanes)}; });
  }
  Types all;
  for (const GraphPtr& body : running_bodies(equation))
    all = join(std::move(all), witness_types(*body));
  return all;
}

Types witness_types(const Graph& graph) {
  if (!graph.has_effects) return {};
  return memoize("witness_types", graph, [&] {
    Types all;
    for (const Equation& equation : graph.equations) {
      all = join(std::move(all), witness_types(graph, equation));
    }
    return all;
  });
}

Alarm check_effect(const Visit& visit, const MarkedList& in) {
  const Array& when = in[0].value;
  const MarkedList operands = sublist(in, 1);
  Alarm alarm{earliest(in[0].lasting_marks())};
  if (is_assertion(visit.equation)) {
    alarm.append({earliest(only_where(when, visit.marks(when.shape(), Cause::kOperand))),
                  each(operands, [&](const Marked& x) { return in_first_lane(x.value, when); })});
    return alarm;
  }
  ir::bind(visit.equation, values_of(in));
  for (const Marked& x : operands) {
    alarm.append(
        {earliest(only_where(when, earliest(x.marks, range(when.rank(), x.value.rank()))))});
  }
  return alarm;
}

}  // namespace weft::transforms
