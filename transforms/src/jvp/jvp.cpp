// The driver of forward mode: applies the rule of each equation that sees a tangent.
#include "ir/src/core/memo.h"
#include "ir/src/core/origin.h"
#include "transforms/src/custom/user_primitive.h"
#include "transforms/src/jvp/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// An op that is linear in its first `n` inputs together is its own derivative.
Array jvp_linear(const Primitive& p, const Duals& in, int n) {
  const Arrays tangents = materialize(sublist(in.tangents, 0, n), types_of(in.primals));
  return bind_one(p, join(tangents, sublist(in.primals, n)));
}

Array jvp_scatter(const Primitive& scatter, const Duals& in) {
  const bool adds_zero = scatter.as<IndexAttrs>().add && !has_value(in.tangents[1]);
  return adds_zero ? in.tangents[0] : jvp_linear(scatter, in, 2);
}

Duals jvp_extension(const Primitive& call, const Duals& in) {
  const Arrays out = ir::bind(call, in.primals);
  if (!contains(inexact(types_of(out)), true)) return {out, Arrays(out.size())};
  const Arrays tangents = materialize(in.tangents, types_of(in.primals));
  return {out, only_inexact(UserPrimitive::of(call).jvp(in.primals, out, tangents))};
}

Duals apply_rule(const Primitive& p, const Duals& in, Purpose purpose) {
  const auto first_order = [&](absl::FunctionRef<Array(const Array&)> tangent_of) {
    const Array y = bind_one(p, in.primals);
    const OriginScope origin;
    origin->backward = origin->backward || purpose == Purpose::kTranspose;
    return Duals{{y}, {is_inexact(y.dtype()) ? tangent_of(y) : Array()}};
  };
  switch (p.op) {
    case Op::kConstant:
    case Op::kIota:
    case Op::kArgsort: return first_order([](const Array&) { return Array(); });
    case Op::kMap:
      return first_order([&](const Array& y) { return jvp_map(p.as<MapAttrs>(), in, y); });
    case Op::kBroadcast:
    case Op::kReshape:
    case Op::kTranspose:
    case Op::kSlice:
    case Op::kGather: return first_order([&](const Array&) { return jvp_linear(p, in, 1); });
    case Op::kConcat:
      return first_order([&](const Array&) { return jvp_linear(p, in, count(in.primals)); });
    case Op::kScatter: return first_order([&](const Array&) { return jvp_scatter(p, in); });
    case Op::kReduce:
      return first_order([&](const Array& y) {
        return jvp_reduce(p.as<ReduceAttrs>(), in.primals[0], in.tangents[0], y);
      });
    case Op::kDot:
      return first_order([&](const Array&) { return jvp_dot(p.as<DotAttrs>(), in, purpose); });
    case Op::kCollective:
      return first_order(
          [&](const Array& y) { return jvp_collective(p.as<CollectiveAttrs>(), in, y); });
    case Op::kScan: return jvp_scan(p, in, purpose);
    case Op::kWhile: return jvp_while(p, in, purpose);
    case Op::kCond: return jvp_cond(p, in, purpose);
    case Op::kAssociativeScan: return jvp_associative_scan(p, in, purpose);
    case Op::kComposite: return jvp_composite(p, in, purpose);
    case Op::kCall:
    case Op::kRemat: return call_jvp(p.op, p.bodies[0], in, purpose);
    case Op::kCustom: return jvp_custom(p, in, purpose);
    case Op::kSelf:
      fail("a custom rule differentiates the function that it defines, which would never end.\n",
           "  Differentiate the plain function that the rule was attached to.");
    case Op::kEffect: return {ir::bind(p, in.primals), {}};
    case Op::kExtension: return jvp_extension(p, in);
  }
  unreachable("op");
}

Duals jvp_equations(const Graph& graph, const Duals& arguments, Purpose purpose) {
  Arrays tangents = arguments.tangents;
  tangents.resize(graph.types.size());
  const auto rule = [&](const Equation& equation, const Arrays& primals) {
    const Duals in{primals, pick(tangents, equation.inputs)};
    if (!contains(nonzero(in.tangents), true)) return ir::bind(equation, primals);
    const Duals out = apply_rule(equation, in, purpose);
    for (int i = 0; i < count(out.tangents); ++i) tangents[equation.outputs[i]] = out.tangents[i];
    return out.primals;
  };
  const Arrays results = rewrite(graph, arguments.primals, rule);
  return {results, pick(tangents, graph.results)};
}

}  // namespace

DerivativeGraph jvp(const GraphPtr& graph, const Mask& nonzero_params, Purpose purpose) {
  const auto compute = [&] {
    const Types params = graph->param_types();
    DerivativeGraph result;
    result.graph = build_graph(join(params, filter(params, nonzero_params)), [&](const Arrays& in) {
      const Duals out = jvp_equations(*graph, unpack(in, nonzero_params), purpose);
      result.nonzero = nonzero(out.tangents);
      return pack(out, result.nonzero);
    });
    return result;
  };
  return memoize("jvp", *graph, compute, nonzero_params, static_cast<int>(purpose));
}

Duals unpack(const Arrays& packed, const Mask& nonzero) {
  return {sublist(packed, 0, nonzero.size()), spread(sublist(packed, nonzero.size()), nonzero)};
}

Arrays pack(const Duals& values, const Mask& flags) {
  return join(values.primals, materialize(values.tangents, types_of(values.primals), flags));
}

Duals inline_jvp(const GraphPtr& graph, const Duals& in, Purpose purpose) {
  const DerivativeGraph body = jvp(graph, nonzero(in.tangents), purpose);
  return unpack(inline_graph(*body.graph, join(in.primals, compact(in.tangents))), body.nonzero);
}

Duals call_jvp(Op op, const GraphPtr& graph, const Duals& in, Purpose purpose) {
  const DerivativeGraph body = jvp(graph, nonzero(in.tangents), purpose);
  return unpack(ir::bind({op, {}, {body.graph}}, join(in.primals, compact(in.tangents))),
                body.nonzero);
}

}  // namespace weft::transforms
