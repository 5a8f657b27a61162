// Calls and branches under `checked`. Each stays what it is, so derivatives taken afterwards keep
// their rules and recompute what they would have.
#include "ir/src/analysis/silence.h"
#include "ir/src/control/bind.h"
#include "transforms/src/check/rules.h"
#include "transforms/src/jvp/zeros.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// For each result, the marks that any branch gives it.
Layout joint_layout(const Visit& visit, const MarkedList& operands) {
  const Mask none(visit.equation.outputs.size());
  Layout joint{none, none};
  for (const GraphPtr& branch : visit.equation.bodies) {
    const Layout own = instrument(visit.timeline, *branch, Layout::of(operands)).results;
    joint = {either(joint.marked, own.marked), either(joint.lasting, own.lasting)};
  }
  return joint;
}

/// The fault in a cond's index, if any, which spoils all that the branch does.
Array index_mark(const Visit& visit, const Marked& index) {
  const Origin& origin = origin_of(visit.equation);
  if (origin.role != Role::kIndexBelow) return index.lasting_marks();
  return earlier(index.lasting_marks(), marks_outside(visit, index.value, origin.size));
}

}  // namespace

Outcome check_cond(const Visit& visit, const MarkedList& in) {
  const Equation& cond = visit.equation;
  const MarkedList operands = sublist(in, 1);
  const Layout results = joint_layout(visit, operands);
  const Types witnesses = witness_types(visit.graph, cond);
  Moment start = visit.body_start(0);
  int first_witness = 0;
  std::vector<Traced> branches;
  for (const GraphPtr& branch : cond.bodies) {
    branches.push_back(ir::trace({}, [&](const Arrays& /*none*/) {
      const Outcome out = inline_instrumented(visit.timeline, *branch, start, operands);
      if (!has_effects(cond)) return results.pack(out.results);
      Arrays own = join(Arrays{out.alarm.mark}, Arrays(first_witness), out.alarm.witnesses);
      own.resize(1 + witnesses.size());
      return join(results.pack(out.results), materialize(own, inserted(witnesses, 0, {u64, {}})));
    }));
    start = start.after(visit.timeline.span(*branch));
    first_witness += count(witness_types(*branch));
  }
  Outcome out =
      Instrumented{nullptr, results}.unpack(bind_cond(in[0].value, std::move(branches), {}));

  const OriginScope origin(Role::kPlain);
  const Array spoiled = index_mark(visit, in[0]);
  for (Marked& result : out.results) result = result.tainted(spoiled);
  if (has_effects(cond)) out.alarm.append({spoiled});
  return out;
}

Outcome check_call(const Visit& visit, const MarkedList& in) {
  const Layout params = Layout::of(in);
  const Instrumented body = instrument(visit.timeline, *visit.equation.bodies[0], params);
  return body.unpack(ir::bind(visit.equation.around(body.graph),
                              inserted(params.pack(in), 0, visit.body_start(0).mark())));
}

// Its rules know nothing of marks. So the values come from the equation as it is, and the marks and
// effects from a copy of the function that no derivative enters. Lowering merges the two.
Outcome check_custom(const Visit& visit, const MarkedList& in) {
  const Primitive& custom = visit.equation;
  const Arrays values =
      ir::bind(has_effects(custom) ? without_effects(custom) : custom, values_of(in));
  const MarkedList fixed = each(in, [](Marked x) {
    x.value = ir::map(ScalarOp::kStopGradient, {x.value});
    return x;
  });
  Outcome out = inline_instrumented(visit.timeline, *custom.bodies[0], visit.body_start(0), fixed);
  for (int i = 0; i < count(values); ++i) out.results[i].value = values[i];
  return out;
}

}  // namespace weft::transforms
