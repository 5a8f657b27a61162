// Loops under `checked`. Each is the same loop, which also carries its carry's marks, the number of
// its trip and, if it has effects, their alarm. Nothing in it waits for the host.
#include "ir/src/ops/ops.h"

#include "ir/src/control/bind.h"
#include "transforms/src/carries/feedback.h"
#include "transforms/src/check/rules.h"
#include "transforms/src/jvp/zeros.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// The marks that a loop's carry needs in every step. `arguments` are those of its first.
Layout carry_layout(const Timeline& timeline, const Feedback& loop, const MarkedList& arguments) {
  Layout given = Layout::of(arguments);
  for (const int first : loop.firsts) {
    for (const int i : range(first, first + loop.num_carry)) {
      given.marked[i] = is_inexact(arguments[i].value.dtype());
    }
  }
  const auto with = [&](const Mask& lasting) {
    return Layout{either(given.marked, lasting), lasting};
  };
  const auto first_order = [](const Equation& equation) { return equation.bodies.empty(); };
  const Layout all = with(settle(loop, given.lasting, first_order, [&](const Mask& lasting) {
    return instrument(timeline, *loop.body, with(lasting)).results.lasting;
  }));
  const int end = loop.firsts[0] + loop.num_carry;
  return {sublist(all.marked, loop.firsts[0], end), sublist(all.lasting, loop.firsts[0], end)};
}

/// An alarm as part of a loop's carry: nothing, if the loop has no effects.
Arrays carried(const Alarm& alarm) {
  return has_value(alarm.mark) ? inserted(alarm.witnesses, 0, alarm.mark) : Arrays{};
}

Alarm alarm_in(const Arrays& carry) {
  return carry.empty() ? Alarm{} : Alarm{carry[0], sublist(carry, 1)};
}

Alarm silence(const Graph& body) {
  if (!body.has_effects) return {};
  const Types witnesses = witness_types(body);
  return {constant(u64, 0), materialize(Arrays(witnesses.size()), witnesses)};
}

/// Of the alarms of two trips, the one whose fault began first.
Alarm first_of(const Alarm& a, const Alarm& b) {
  if (!has_value(a.mark)) return a;
  const Array keep = a.mark >= b.mark;
  return {earlier(a.mark, b.mark), each(range(0, count(a.witnesses)), [&](int i) {
            return where(keep, a.witnesses[i], b.witnesses[i]);
          })};
}

/// A while loop, turned so that its test runs at the end of a trip, where it can have marks.
class CheckedWhile {
 public:
  CheckedWhile(const Visit& visit, const MarkedList& in)
      : visit_(visit),
        consts_(sublist(in, 0, visit.equation.as<WhileAttrs>().num_consts)),
        init_(sublist(in, consts_.size())),
        carry_(carry_layout(visit.timeline, {body(kStep), count(init_), {count(consts_)}}, in)) {}

  Outcome run() const {
    bool test_may_be_wrong = false;
    const auto tested = [&](State state, const Alarm& of_step) {
      Outcome test = enter(kTest, state);
      test.alarm.append(of_step);
      test_may_be_wrong = test_may_be_wrong || test.results[0].lasting;
      state.misled = earlier(state.misled, test.results[0].lasting_marks());
      state.alarm = has_value(state.alarm.mark) ? first_of(state.alarm, test.alarm) : test.alarm;
      state.go_on = test.results[0].value;
      // An assertion may be all that stands between the loop and running for ever.
      if (has_value(state.alarm.mark)) state.go_on = state.go_on && state.alarm.mark < kLeastFault;
      return pack(state);
    };
    const auto step = [&](const Arrays& packed) {
      State state = unpack(packed);
      const Outcome out = enter(kStep, state);
      state.carry = carry_.unpack(carry_.pack(out.results));
      state.trip = minimum(state.trip + 1, visit_.timeline.while_trips() - 1);
      return tested(state, out.alarm);
    };
    const Array zero = constant(u64, 0);
    const Arrays first = tested({{}, zero, zero, init_}, silence(*body(kStep)));
    State last = unpack(bind_while([](const Arrays& s) { return Arrays{s[0]}; }, step, first));
    if (test_may_be_wrong) {
      for (Marked& result : last.carry) result = result.tainted(last.misled);
    }
    return {last.carry, last.alarm};
  }

 private:
  static constexpr int kTest = 0;
  static constexpr int kStep = 1;

  struct State {
    Array go_on;
    Array trip;
    Array misled;  // the earliest fault that has reached the test
    MarkedList carry;
    Alarm alarm;
  };

  const GraphPtr& body(int which) const { return visit_.equation.bodies[which]; }

  Arrays pack(const State& state) const {
    return join(Arrays{state.go_on, state.trip, state.misled}, carry_.pack(state.carry),
                carried(state.alarm));
  }

  State unpack(const Arrays& packed) const {
    const Arrays rest = sublist(packed, 3);
    return {packed[0], packed[1], packed[2], carry_.unpack(rest),
            alarm_in(sublist(rest, carry_.packed_size()))};
  }

  Outcome enter(int which, const State& state) const {
    const Moment start =
        visit_.body_start(which).after(state.trip, visit_.timeline.trip_span(visit_.equation));
    return inline_instrumented(visit_.timeline, *body(which), start, join(consts_, state.carry));
  }

  const Visit& visit_;
  MarkedList consts_, init_;
  Layout carry_;
};

}  // namespace

Outcome check_scan(const Visit& visit, const MarkedList& in) {
  const auto& attrs = visit.equation.as<ScanAttrs>();
  const GraphPtr& body = visit.equation.bodies[0];
  const int first_x = attrs.num_consts + attrs.num_carry;
  const MarkedList xs = sublist(in, first_x);
  const Layout x_layout = Layout::of(xs);
  const Layout carry =
      carry_layout(visit.timeline, {body, attrs.num_carry, {attrs.num_consts}}, in);
  const Arrays init = join(carry.pack(sublist(in, attrs.num_consts, first_x)),
                           carried(silence(*body)), Arrays{visit.body_start(0).mark()});
  const auto alarm_of = [&](const Arrays& state) {
    return alarm_in(sublist(state, carry.packed_size(), init.size() - 1));
  };

  Layout y_layout;
  const auto step = [&](const Arrays& state) {
    const Moment start(state[init.size() - 1]);
    const Outcome out =
        inline_instrumented(visit.timeline, *body, start,
                            join(sublist(in, 0, attrs.num_consts), carry.unpack(state),
                                 x_layout.unpack(sublist(state, init.size()))));
    const MarkedList ys = sublist(out.results, attrs.num_carry);
    y_layout = Layout::of(ys);
    return join(carry.pack(sublist(out.results, 0, attrs.num_carry)),
                carried(first_of(alarm_of(state), out.alarm)),
                Arrays{start.after(visit.timeline.span(*body)).mark()}, y_layout.pack(ys));
  };
  const Arrays out =
      ir::scan(attrs.length, init, x_layout.pack(xs), step, attrs.reverse, attrs.checkpoint);
  return {join(carry.unpack(out), y_layout.unpack(sublist(out, init.size()))), alarm_of(out)};
}

Outcome check_while(const Visit& visit, const MarkedList& in) {
  return CheckedWhile(visit, in).run();
}

// Each element brings its position, and a combination happens at that of its later operand.
Outcome check_associative_scan(const Visit& visit, const MarkedList& in) {
  const auto& attrs = visit.equation.as<AssociativeScanAttrs>();
  const GraphPtr& body = visit.equation.bodies[0];
  const MarkedList consts = sublist(in, 0, attrs.num_consts);
  const MarkedList xs = sublist(in, attrs.num_consts);
  const Layout element =
      carry_layout(visit.timeline, {body, count(xs), {attrs.num_consts, count(in)}}, join(in, xs));
  const std::int64_t length = xs[0].value.shape()[0];
  const Array trips = attrs.reverse ? flip(ir::iota(u64, length), 0) : ir::iota(u64, length);
  const Arrays stacks = join(element.pack(xs), Arrays{trips});
  const Types types = each(types_of(stacks), unstacked);
  const Traced combine = ir::trace(join(types, types), [&](const Arrays& pair) {
    const Moment start = visit.body_start(0).after(pair.back(), visit.timeline.span(*body));
    const MarkedList arguments =
        join(consts, element.unpack(pair), element.unpack(sublist(pair, types.size())));
    return join(element.pack(inline_instrumented(visit.timeline, *body, start, arguments).results),
                Arrays{pair.back()});
  });
  const AssociativeScanAttrs checked{count(combine.captures), attrs.reverse};
  return {element.unpack(
      ir::bind({Op::kAssociativeScan, checked, {combine.graph}}, join(combine.captures, stacks)))};
}

}  // namespace weft::transforms
