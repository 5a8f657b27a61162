// The transposes of calls, branches and scans. Each hands its inputs' sums so far to its body.
#include "ir/src/control/bind.h"
#include "transforms/src/transpose/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// After this many rounds a fixed point assumes the worst, so that a long chain of carries does not
/// take one round for each link. The price is some cotangents that are zero but not known to be.
constexpr int kMaxRounds = 8;

}  // namespace

Mask carried_cotangents(const GraphPtr& step, const Mask& linear, int num_consts, int num_carry,
                        Mask nonzero_results) {
  const Mask no_sums(linear.size());
  for (int round = 0;; ++round) {
    const Mask reached = transpose(step, linear, no_sums, nonzero_results).nonzero;
    const Mask before = nonzero_results;
    for (int i = 0; i < num_carry; ++i) {
      const int param = num_consts + i;
      if (round < kMaxRounds ? reached[param] : linear[param]) nonzero_results[i] = true;
    }
    if (nonzero_results == before) {
      return join(sublist(reached, 0, num_consts), sublist(before, 0, num_carry));
    }
  }
}

void transpose_call(const Primitive& call, const Inputs& in, const Arrays& cts) {
  const Pullback pullback{call.bodies[0], in.values, in.take_sums(in.linear()), cts};
  const DerivativeGraph body = pullback.transposed();
  in.add(spread(ir::bind({call.op, {}, {body.graph}}, pullback.arguments()), body.nonzero));
}

void transpose_cond(const Primitive& cond, const Inputs& in, const Arrays& cts) {
  const Inputs operands = in.part(1);
  const Arrays sums = operands.take_sums(operands.linear());
  const auto pullbacks = each(cond.bodies, [&](const GraphPtr& branch) {
    return Pullback{branch, operands.values, sums, cts};
  });
  Mask reached(sums.size());
  for (const Pullback& branch : pullbacks) reached = either(reached, branch.transposed().nonzero);
  const auto branches = each(pullbacks, [&](const Pullback& branch) {
    return ir::trace({}, [&](const Arrays& /*none*/) {
      return materialize(branch.run_inline(), operands.types(), reached);
    });
  });
  operands.add(spread(bind_cond(in.values[0], branches, {}), reached));
}

// All of the scan's carry is linear: `split` has turned the rest into xs.
void transpose_scan(const Primitive& loop, const Inputs& in, const Arrays& cts) {
  const auto& attrs = loop.as<ScanAttrs>();
  const GraphPtr& body = loop.bodies[0];
  const int first_x = attrs.num_consts + attrs.num_carry;
  const Inputs consts = in.part(0, attrs.num_consts);
  const Inputs xs = in.part(first_x);
  const Mask linear = join(consts.linear(), Mask(attrs.num_carry, true), xs.linear());
  const Mask carried =
      carried_cotangents(body, linear, attrs.num_consts, attrs.num_carry, nonzero(cts));
  const Types types = body->param_types();

  // The lists in the state: sums for the consts, cotangents of the carry and the ys, and known xs.
  const Arrays init = join(consts.take_sums(carried), sublist(cts, 0, attrs.num_carry));
  const Arrays stacks = join(sublist(cts, attrs.num_carry), xs.values);
  Mask x_cts;
  const auto step = [&](const Arrays& packed) {
    const Arrays state = spread(packed, join(carried, nonzero(stacks)));
    const std::size_t first_known = attrs.num_consts + cts.size();
    Pullback pullback{
        body, join(consts.values, Arrays(attrs.num_carry), sublist(state, first_known)),
        sublist(state, 0, attrs.num_consts), sublist(state, attrs.num_consts, first_known)};
    pullback.sums.resize(types.size());
    const Arrays out = pullback.run_inline();
    x_cts = nonzero(sublist(out, first_x));
    return materialize(out, types, join(carried, x_cts));
  };
  const Arrays out = ir::scan(attrs.length, materialize(init, sublist(types, 0, first_x), carried),
                              compact(stacks), step, !attrs.reverse);
  in.add(spread(out, join(carried, x_cts)));
}

// `split` leaves only running sums as associative scans.
void transpose_associative_scan(const Primitive& loop, const Inputs& in, const Arrays& cts) {
  Primitive backwards = loop;
  backwards.attrs = AssociativeScanAttrs{0, !loop.as<AssociativeScanAttrs>().reverse};
  in.add(ir::bind(backwards, materialize(cts, in.types())));
}

}  // namespace weft::transforms
