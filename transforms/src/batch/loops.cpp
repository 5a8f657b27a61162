// Batching rules for loops. The batch goes inside the loop: a carry has it first, and stacked xs
// and ys have it second. A carry that is the same in every example stays shared.
#include "ir/src/control/bind.h"
#include "transforms/src/batch/rules.h"
#include "transforms/src/carries/feedback.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// The axes of the body's parameters, once each carry that any step would batch is batched.
BatchAxes settle_axes(const Batch& batch, const Feedback& loop, const BatchAxes& given) {
  const auto flags_of = [](const BatchAxes& axes) {
    return each(axes, [](int axis) { return axis != kShared; });
  };
  const auto axes_for = [&](const Mask& batched) {
    return each(range(0, count(given)),
                [&](int i) { return batched[i] ? std::max(given[i], 0) : kShared; });
  };
  const auto stays_batched = [](const Equation& equation) {
    return equation.bodies.empty() && equation.op != Op::kCollective;
  };
  return axes_for(settle(loop, flags_of(given), stays_batched, [&](const Mask& batched) {
    return flags_of(batch_body(batch, loop.body, axes_for(batched)).out_axes);
  }));
}

/// `axis` in place of each batch axis.
BatchAxes moved_to(int axis, const BatchAxes& axes) {
  return each(axes, [&](int old) { return old == kShared ? kShared : axis; });
}

/// A while loop's parts, with the batch axes that its carry has in every step.
struct While {
  GraphPtr test, step;
  LanesList consts, init;
  BatchAxes axes;

  LanesList run(const Batch& batch, const GraphPtr& body, const Arrays& carry) const {
    return inline_batched(batch, body, join(consts, with_axes(carry, axes)));
  }
};

/// Every example takes the same number of steps.
LanesList loop_together(const Batch& batch, const While& loop) {
  const Array wanted = batch.masked() ? batch.any_active() : Array();
  const auto test = [&](const Arrays& carry) {
    const Array go_on = loop.run(batch, loop.test, carry)[0].array;
    return Arrays{batch.masked() ? ir::map(ScalarOp::kAnd, {wanted, go_on}) : go_on};
  };
  const auto step = [&](const Arrays& carry) {
    return batch.at(loop.run(batch, loop.step, carry), loop.axes);
  };
  return with_axes(bind_while(test, step, batch.at(loop.init, loop.axes)), loop.axes);
}

/// The loop runs until the last example is done, and carries the mask of those that are not.
LanesList loop_apart(const Batch& batch, While loop) {
  const Sources source = sources(*loop.step);
  const Types types = loop.step->result_types();
  const auto in_place = [&](int i) {
    return source[i].is_in_place_of(count(loop.consts) + i) &&
           keeps_idle_lanes(source[i], types[i]);
  };
  const auto unchanged = [&](int i) { return in_place(i) && !source[i].is_written(); };
  for (int i = 0; i < count(loop.axes); ++i) loop.axes[i] = unchanged(i) ? loop.init[i].axis : 0;

  const auto with_mask = [&](const Batch& running, const Arrays& carry) {
    const Array go_on = batch.at(loop.run(running, loop.test, carry)[0], 0);
    return inserted(carry, 0, running.only(go_on).active);
  };
  const auto test = [&](const Arrays& state) {
    return Arrays{batch.with_mask(state[0]).any_active()};
  };
  const auto step = [&](const Arrays& state) {
    const Batch running = batch.with_mask(state[0]);
    Arrays carry = sublist(state, 1);
    const LanesList next = loop.run(running, loop.step, carry);
    for (int i = 0; i < count(carry); ++i) {
      if (unchanged(i)) continue;
      carry[i] = batch.at(in_place(i) ? next[i] : running.where_active(next[i], {carry[i], 0}), 0);
    }
    return with_mask(running, carry);
  };
  const Arrays last = bind_while(test, step, with_mask(batch, batch.at(loop.init, loop.axes)));
  return with_axes(sublist(last, 1), loop.axes);
}

}  // namespace

LanesList batch_scan(const Batch& batch, const Primitive& loop, const LanesList& in) {
  const auto& attrs = loop.as<ScanAttrs>();
  const GraphPtr& body = loop.bodies[0];
  const int first_x = attrs.num_consts + attrs.num_carry;
  const LanesList consts = sublist(in, 0, attrs.num_consts);
  const LanesList init = sublist(in, attrs.num_consts, first_x);
  const LanesList xs = sublist(in, first_x);

  const BatchAxes axes =
      settle_axes(batch, {body, attrs.num_carry, {attrs.num_consts}},
                  join(axes_of(consts), moved_to(0, axes_of(init)), moved_to(0, axes_of(xs))));
  const BatchAxes carry_axes = sublist(axes, attrs.num_consts, first_x);
  const BatchAxes y_axes = sublist(batch_body(batch, body, axes).out_axes, attrs.num_carry);

  const auto step = [&](const Arrays& state) {
    const LanesList arguments = join(consts, with_axes(state, sublist(axes, attrs.num_consts)));
    return batch.at(inline_batched(batch, body, arguments), join(carry_axes, moved_to(0, y_axes)));
  };
  const Arrays first = batch.at(init, carry_axes);
  const Arrays stacks = batch.at(xs, moved_to(1, axes_of(xs)));
  return with_axes(ir::scan(attrs.length, first, stacks, step, attrs.reverse, attrs.checkpoint),
                   join(carry_axes, moved_to(1, y_axes)));
}

LanesList batch_while(const Batch& batch, const Primitive& loop, const LanesList& in) {
  const int num_consts = loop.as<WhileAttrs>().num_consts;
  While parts{loop.bodies[0], loop.bodies[1], sublist(in, 0, num_consts), sublist(in, num_consts)};
  const BatchAxes axes = settle_axes(batch, {parts.step, count(parts.init), {num_consts}},
                                     join(axes_of(parts.consts), moved_to(0, axes_of(parts.init))));
  parts.axes = sublist(axes, num_consts);
  const bool together = batch_body(batch, parts.test, axes).out_axes[0] == kShared;
  return together ? loop_together(batch, parts) : loop_apart(batch, parts);
}

LanesList batch_associative_scan(const Batch& batch, const Primitive& loop, const LanesList& in) {
  const auto [num_consts, reverse] = loop.as<AssociativeScanAttrs>();
  const GraphPtr& body = loop.bodies[0];
  const LanesList consts = sublist(in, 0, num_consts);
  const LanesList xs = sublist(in, num_consts);

  const BatchAxes given = moved_to(0, axes_of(xs));
  const BatchAxes axes = settle_axes(batch, {body, count(xs), {num_consts, count(in)}},
                                     join(axes_of(consts), given, given));
  const BatchAxes element_axes = sublist(axes, count(in));
  const Arrays stacks = batch.at(xs, moved_to(1, element_axes));
  const Types element = each(types_of(stacks), unstacked);
  const Traced combine = ir::trace(join(element, element), [&](const Arrays& pair) {
    const LanesList arguments = join(consts, with_axes(pair, join(element_axes, element_axes)));
    return batch.at(inline_batched(batch, body, arguments), element_axes);
  });
  const AssociativeScanAttrs attrs{count(combine.captures), reverse};
  return with_axes(
      ir::bind({Op::kAssociativeScan, attrs, {combine.graph}}, join(combine.captures, stacks)),
      moved_to(1, element_axes));
}

}  // namespace weft::transforms
