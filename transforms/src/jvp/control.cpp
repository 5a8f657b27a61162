// The derivatives of loops and branches: the same construct, with tangents alongside the values.
// A carry whose tangent is zero in every step goes without one.
#include "ir/src/control/bind.h"
#include "transforms/src/carries/feedback.h"
#include "transforms/src/jvp/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

Duals part(const Duals& values, int begin, int end) {
  return {sublist(values.primals, begin, end), sublist(values.tangents, begin, end)};
}

Duals part(const Duals& values, int begin) { return part(values, begin, count(values.primals)); }

Duals operator+(const Duals& a, const Duals& b) {
  return {join(a.primals, b.primals), join(a.tangents, b.tangents)};
}

/// Which of the body's parameters have a tangent in some step.
Mask settle_tangents(const Feedback& loop, const Mask& params, Purpose purpose) {
  const auto passes_on = [&](const Equation& equation) {
    return equation.bodies.empty() && !equation.is(ScalarOp::kStopGradient) &&
           !contains(inexact(pick(loop.body->types, equation.outputs)), false);
  };
  return settle(loop, params, passes_on,
                [&](const Mask& flags) { return jvp(loop.body, flags, purpose).nonzero; });
}

/// Two packed lists, one after the other.
Duals unpack_both(const Arrays& packed, const Mask& first, const Mask& second) {
  const std::size_t middle = first.size() + std::count(first.begin(), first.end(), true);
  return unpack(sublist(packed, 0, middle), first) + unpack(sublist(packed, middle), second);
}

}  // namespace

Duals jvp_scan(const Primitive& loop, const Duals& in, Purpose purpose) {
  const auto& attrs = loop.as<ScanAttrs>();
  const GraphPtr& body = loop.bodies[0];
  const int first_x = attrs.num_consts + attrs.num_carry;
  const Mask params =
      settle_tangents({body, attrs.num_carry, {attrs.num_consts}}, nonzero(in.tangents), purpose);
  const Mask carry = sublist(params, attrs.num_consts, first_x);
  const Mask xs = sublist(params, first_x);
  const Mask ys = sublist(jvp(body, params, purpose).nonzero, attrs.num_carry);

  const auto step = [&](const Arrays& state) {
    const Duals arguments = part(in, 0, attrs.num_consts) + unpack_both(state, carry, xs);
    const Duals out = inline_jvp(body, arguments, purpose);
    return join(pack(part(out, 0, attrs.num_carry), carry), pack(part(out, attrs.num_carry), ys));
  };
  const Arrays init = pack(part(in, attrs.num_consts, first_x), carry);
  const Arrays stacks = pack(part(in, first_x), xs);
  return unpack_both(ir::scan(attrs.length, init, stacks, step, attrs.reverse, attrs.checkpoint),
                     carry, ys);
}

Duals jvp_while(const Primitive& loop, const Duals& in, Purpose purpose) {
  const int num_consts = loop.as<WhileAttrs>().num_consts;
  const Duals consts = part(in, 0, num_consts);
  const Duals init = part(in, num_consts);
  const Feedback feedback{loop.bodies[1], count(init.primals), {num_consts}};
  const Mask carry = sublist(settle_tangents(feedback, nonzero(in.tangents), purpose), num_consts);

  const auto test = [&](const Arrays& state) {
    return inline_graph(*loop.bodies[0], join(consts.primals, unpack(state, carry).primals));
  };
  const auto step = [&](const Arrays& state) {
    return pack(inline_jvp(loop.bodies[1], consts + unpack(state, carry), purpose), carry);
  };
  return unpack(bind_while(test, step, pack(init, carry)), carry);
}

// The jvp of an associative function is associative.
Duals jvp_associative_scan(const Primitive& loop, const Duals& in, Purpose purpose) {
  const auto [num_consts, reverse] = loop.as<AssociativeScanAttrs>();
  const Duals consts = part(in, 0, num_consts);
  const Duals xs = part(in, num_consts);
  const Feedback feedback{loop.bodies[0], count(xs.primals), {num_consts, count(in.primals)}};
  const Mask flags =
      sublist(settle_tangents(feedback, nonzero((in + xs).tangents), purpose), in.primals.size());

  const Arrays stacks = pack(xs, flags);
  const Types element = each(types_of(stacks), unstacked);
  const Traced combine = ir::trace(join(element, element), [&](const Arrays& pair) {
    return pack(inline_jvp(feedback.body, consts + unpack_both(pair, flags, flags), purpose),
                flags);
  });
  const AssociativeScanAttrs attrs{count(combine.captures), reverse};
  return unpack(
      ir::bind({Op::kAssociativeScan, attrs, {combine.graph}}, join(combine.captures, stacks)),
      flags);
}

Duals jvp_cond(const Primitive& cond, const Duals& in, Purpose purpose) {
  const Duals operands = part(in, 1);
  Mask out(cond.bodies[0]->results.size());
  for (const GraphPtr& branch : cond.bodies) {
    out = either(out, jvp(branch, nonzero(operands.tangents), purpose).nonzero);
  }
  const auto branches = each(cond.bodies, [&](const GraphPtr& branch) {
    return ir::trace({}, [&](const Arrays& /*none*/) {
      return pack(inline_jvp(branch, operands, purpose), out);
    });
  });
  return unpack(bind_cond(in.primals[0], branches, {}), out);
}

}  // namespace weft::transforms
