// The batching rule for functions with their own derivatives; see Note [Custom rules].
#include "transforms/src/custom/custom.h"

#include "ir/src/ops/slopes.h"
#include "transforms/src/batch/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// A shared argument's cotangent is the sum of the examples'.
Arrays batch_transposed(const Batch& batch, const Primitive& call, const LanesList& in) {
  const int num_consts = call.as<CustomAttrs>().num_consts;
  const LanesList args = sublist(in, num_consts);
  const Types outputs = each(call.bodies[0]->result_types(),
                             [&](const Type& type) { return stacked(type, batch.size); });
  const Traced pullback = ir::trace(outputs, [&](const Arrays& cts) {
    const LanesList arguments =
        join(sublist(in, 0, num_consts), with_axes(cts, BatchAxes(cts.size(), 0)));
    const LanesList pulled = inline_batched(batch, call.bodies[1], arguments);
    return each(range(0, count(args)), [&](int i) {
      const Lanes ct = batch.zero_idle({batch.at(pulled[i], 0), 0});
      return args[i].batched() ? batch.at(ct, args[i].axis)
                               : ir::reduce(ScalarOp::kAdd, ct.array, {0});
    });
  });
  return bind_transposed(pullback, arrays_of(args));
}

/// Each body is linear in all the examples at once, and still the adjoint or inverse of the others.
Arrays batch_linear(const Batch& batch, const Primitive& call, const LanesList& in) {
  const int num_consts = call.as<CustomAttrs>().num_consts;
  const auto batched = [&](const GraphPtr& body) {
    const Types args = each(sublist(body->param_types(), num_consts),
                            [&](const Type& type) { return stacked(type, batch.size); });
    return ir::trace(args, [&](const Arrays& x) {
      const LanesList all = join(sublist(in, 0, num_consts), with_axes(x, BatchAxes(x.size(), 0)));
      return each(inline_batched(batch, body, all),
                  [&](const Lanes& y) { return batch.zero_idle({batch.at(y, 0), 0}).array; });
    });
  };
  return linear_call(each(call.bodies, batched), batch.at(sublist(in, num_consts), 0));
}

/// What `example` computes, with the rules of its own equations left behind. A kSelf has no body
/// yet: it gives zeros here, and this is done again when it has been substituted.
GraphPtr without_rules(const Graph& example) {
  const auto rule = [](const Equation& equation, const Arrays& in) {
    if (equation.op == Op::kCustom) return inline_graph(*equation.bodies[0], in);
    if (equation.op != Op::kSelf) return ir::bind(equation, in);
    return each(equation.as<SelfAttrs>().results, [](const Type& type) { return filled(type, 0); });
  };
  return build_graph(example.param_types(),
                     [&](const Arrays& in) { return rewrite(example, in, rule); });
}

}  // namespace

Arrays bind_batched(const Batch& batch, const GraphPtr& example, const LanesList& in) {
  const CustomAttrs attrs{.kind = CustomAttrs::Kind::kBatched,
                          .size = batch.size,
                          .in_axes = axes_of(in),
                          .axis = batch.name};
  const Arrays inputs = batch.masked() ? inserted(arrays_of(in), 0, batch.active) : arrays_of(in);
  const GraphPtr primal = build_graph(types_of(inputs), [&](const Arrays& params) {
    const BatchedCall call(attrs, params);
    return call.batch.at(inline_batched(call.batch, without_rules(*example), call.in), 0);
  });
  return ir::bind({Op::kCustom, attrs, {primal, example}}, inputs);
}

BatchedCall::BatchedCall(const CustomAttrs& attrs, const Arrays& inputs)
    : batch{attrs.size, inputs.size() > attrs.in_axes.size() ? inputs[0] : Array(), attrs.axis},
      in(with_axes(sublist(inputs, batch.masked() ? 1 : 0), attrs.in_axes)) {}

LanesList batch_custom(const Batch& batch, const Primitive& call, const LanesList& in) {
  const auto on_axis = [](const Arrays& out, int axis) {
    return with_axes(out, BatchAxes(out.size(), axis));
  };
  if (call.op == Op::kCustom && call.as<CustomAttrs>().kind == CustomAttrs::Kind::kTranspose) {
    return on_axis(batch_transposed(batch, call, in), 0);
  }
  if (call.op == Op::kCustom && call.as<CustomAttrs>().kind == CustomAttrs::Kind::kLinear) {
    return on_axis(batch_linear(batch, call, in), 0);
  }
  const Types types =
      each(in, [](const Lanes& x) { return Type{x.array.dtype(), x.example_shape()}; });
  const GraphPtr example =
      build_graph(types, [&](const Arrays& inputs) { return ir::bind(call, inputs); });
  const LanesList safe = each(in, [&](const Lanes& x) { return batch.zero_idle(x); });
  return on_axis(bind_batched(batch, example, safe), 0);
}

}  // namespace weft::transforms
