// The derivatives of functions that bring their own; see Note [Custom rules].
#include "transforms/src/custom/custom.h"

#include "ir/src/analysis/silence.h"
#include "transforms/src/batch/rules.h"
#include "transforms/src/jvp/rules.h"
#include "transforms/src/linearize/linearize.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// Records bodies[1], which runs in place of the function. The function's effects still happen
/// once, unless the rule has some of its own and computes the results by itself: it may then have
/// called the plain function.
Arrays inline_forward_rule(const Primitive& call, const Arrays& consts, const Arrays& args,
                           const Arrays& tangents) {
  if (has_effects(call) && (calls_itself(call, 1) || !call.bodies[1]->has_effects)) {
    const auto fixed = [](const Array& x) { return ir::map(ScalarOp::kStopGradient, {x}); };
    inline_graph(*call.bodies[0], each(join(consts, args), fixed));
  }
  return inline_rule(call, 1, consts, join(args, tangents));
}

Duals apply_jvp_rule(const Primitive& call, const Arrays& consts, const Duals& args) {
  const Arrays tangents = materialize(args.tangents, types_of(args.primals));
  const Arrays out = inline_forward_rule(call, consts, args.primals, tangents);
  return {sublist(out, 0, out.size() / 2), only_inexact(sublist(out, out.size() / 2))};
}

/// The transpose of a pullback, or of its derivative at zero should it not be linear.
Arrays run_transposed(const Traced& pullback, const Arrays& tangents) {
  const Types cts = sublist(pullback.graph->param_types(), pullback.captures.size());
  const Arrays at = join(pullback.captures, materialize(Arrays(cts.size()), cts));
  const Mask wrt = join(Mask(pullback.captures.size()), Mask(cts.size(), true));
  return Linearization(without_effects(pullback.graph), at, wrt, Purpose::kTranspose)
      .pull_back(tangents);
}

Duals apply_vjp_rule(const Primitive& call, const Arrays& consts, const Duals& args,
                     Purpose purpose) {
  const Types types = call.bodies[0]->result_types();
  const Mask has_tangent = inexact(types);
  const Arrays out = inline_forward_rule(call, consts, args.primals, {});
  const Traced pullback = ir::trace(filter(types, has_tangent), [&](const Arrays& cts) {
    const Arrays arguments =
        join(sublist(out, types.size()), materialize(spread(cts, has_tangent), types));
    return filter(inline_rule(call, 2, consts, arguments), nonzero(args.tangents));
  });
  const auto apply = purpose == Purpose::kRun ? run_transposed : bind_transposed;
  return {sublist(out, 0, types.size()),
          spread(apply(pullback, compact(args.tangents)), has_tangent)};
}

/// The user's rule speaks for the arguments. What the function captures, it cannot speak for, so
/// that part of the derivative comes from the function's own body.
Duals jvp_by_rule(const Primitive& call, const Duals& in, Purpose purpose) {
  const auto& attrs = call.as<CustomAttrs>();
  const Arrays consts = sublist(in.primals, 0, attrs.num_consts);
  const Duals args{sublist(in.primals, attrs.num_consts), sublist(in.tangents, attrs.num_consts)};
  Duals out;
  if (!contains(nonzero(args.tangents), true)) {
    out = {ir::bind(call, in.primals), Arrays(call.bodies[0]->results.size())};
  } else if (attrs.kind == CustomAttrs::Kind::kJvp) {
    out = apply_jvp_rule(call, consts, args);
  } else {
    out = apply_vjp_rule(call, consts, args, purpose);
  }
  const Arrays of_consts =
      join(sublist(in.tangents, 0, attrs.num_consts), Arrays(args.primals.size()));
  if (contains(nonzero(of_consts), true)) {
    const Arrays more =
        inline_jvp(without_effects(call.bodies[0]), {in.primals, of_consts}, purpose).tangents;
    for (int i = 0; i < count(more); ++i) out.tangents[i] = plus(out.tangents[i], more[i]);
  }
  return out;
}

/// For x = A^-1 b, dx = A^-1 (db - dA x). For a plain y = A x, dy = A dx + dA x.
Duals jvp_linear(const Primitive& call, const Duals& in, Purpose purpose) {
  const int num_consts = call.as<CustomAttrs>().num_consts;
  const Arrays consts = sublist(in.primals, 0, num_consts);
  const Arrays args = sublist(in.primals, num_consts);
  const Arrays out = ir::bind(call, in.primals);
  const bool is_solver = count(call.bodies) > 2;

  const Arrays& x = is_solver ? out : args;
  const Duals moving{join(consts, x), join(sublist(in.tangents, 0, num_consts), Arrays(x.size()))};
  const Arrays drift =
      contains(nonzero(moving.tangents), true)
          ? inline_jvp(without_effects(call.bodies[is_solver ? 2 : 0]), moving, purpose).tangents
          : Arrays(is_solver ? args.size() : out.size());

  Arrays given = sublist(in.tangents, num_consts);
  for (int i = 0; is_solver && i < count(given); ++i) {
    if (has_value(drift[i])) given[i] = plus(given[i], ir::map(ScalarOp::kNeg, {drift[i]}));
  }
  Arrays tangents(out.size());
  if (contains(nonzero(given), true)) {
    tangents = ir::bind(without_effects(call), join(consts, materialize(given, types_of(args))));
  }
  for (int i = 0; !is_solver && i < count(out); ++i) tangents[i] = plus(tangents[i], drift[i]);
  return {out, tangents};
}

Duals jvp_batched(const Primitive& call, const Duals& in, Purpose purpose) {
  const auto& attrs = call.as<CustomAttrs>();
  const BatchedCall batched(attrs, in.primals);
  const Arrays tangents = sublist(in.tangents, batched.batch.masked() ? 1 : 0);
  const DerivativeGraph example = jvp(call.bodies[1], nonzero(tangents), purpose);
  const LanesList arguments =
      join(batched.in, filter(with_axes(tangents, attrs.in_axes), nonzero(tangents)));
  return unpack(batched.batch.at(inline_batched(batched.batch, example.graph, arguments), 0),
                example.nonzero);
}

}  // namespace

Arrays bind_transposed(const Traced& pullback, const Arrays& args) {
  const Arrays inputs = join(pullback.captures, args);
  const Types outputs = sublist(pullback.graph->param_types(), pullback.captures.size());
  const GraphPtr types_only = build_graph(types_of(inputs), [&](const Arrays& /*unused*/) {
    return materialize(Arrays(outputs.size()), outputs);
  });
  const CustomAttrs attrs{CustomAttrs::Kind::kTranspose, count(pullback.captures), /*level=*/-1};
  return ir::bind({Op::kCustom, attrs, {types_only, pullback.graph}}, inputs);
}

Duals jvp_custom(const Primitive& call, const Duals& in, Purpose purpose) {
  switch (call.as<CustomAttrs>().kind) {
    case CustomAttrs::Kind::kJvp:
    case CustomAttrs::Kind::kVjp: return jvp_by_rule(call, in, purpose);
    case CustomAttrs::Kind::kBatched: return jvp_batched(call, in, purpose);
    case CustomAttrs::Kind::kLinear: return jvp_linear(call, in, purpose);
    case CustomAttrs::Kind::kTranspose: break;
  }
  unreachable("a kTranspose outlived reverse mode");
}

}  // namespace weft::transforms
