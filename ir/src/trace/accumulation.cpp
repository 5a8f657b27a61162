#include "ir/src/trace/accumulation.h"

#include "ir/src/core/memo.h"
#include "ir/src/trace/build.h"

namespace weft::ir {
namespace {

Types accumulators(const Types& types, std::int64_t terms) {
  return each(types, [&](const Type& t) { return Type{accumulator(t.dtype, terms), t.shape}; });
}

/// Whether it reads its operands' bits, or hands them to C++.
bool needs_own_dtypes(const Equation& equation) {
  return equation.is(ScalarOp::kBitcast) || equation.op == Op::kEffect ||
         equation.op == Op::kExtension;
}

Primitive accumulating(Primitive primitive, std::int64_t terms) {
  if (auto* attrs = std::get_if<ConstantAttrs>(&primitive.attrs)) {
    const DType dtype = accumulator(attrs->value.dtype, terms);
    if (dtype != attrs->value.dtype) attrs->value = make_literal(dtype, to_scalar(attrs->value));
  }
  if (auto* attrs = std::get_if<MapAttrs>(&primitive.attrs)) {
    attrs->to = accumulator(attrs->to, terms);
  }
  if (auto* attrs = std::get_if<SelfAttrs>(&primitive.attrs)) {
    attrs->results = accumulators(attrs->results, terms);
  }
  for (GraphPtr& body : primitive.bodies) body = ir::accumulating(body, terms);
  return primitive;
}

}  // namespace

DType accumulator(DType dtype, std::int64_t terms) {
  if (!is_inexact(dtype)) return dtype;
  if (terms > kMaxChain) return is_complex(dtype) ? c128 : f64;
  return is_half(dtype) ? f32 : dtype;
}

Array accumulable(const Array& x, std::int64_t terms) {
  return convert(x, accumulator(x.dtype(), terms));
}

GraphPtr accumulating(const GraphPtr& graph, std::int64_t terms) {
  const auto rule = [&](const Equation& equation, Arrays in) {
    if (!needs_own_dtypes(equation)) return ir::bind(accumulating(equation, terms), in);
    for (int i = 0; i < count(in); ++i) {
      in[i] = convert(in[i], graph->types[equation.inputs[i]].dtype);
    }
    return each(ir::bind(equation, in), [&](const Array& y) { return accumulable(y, terms); });
  };
  const auto compute = [&] {
    return build_graph(accumulators(graph->param_types(), terms),
                       [&](const Arrays& in) { return rewrite(*graph, in, rule); });
  };
  return memoize("accumulating", *graph, compute, terms > kMaxChain);
}

}  // namespace weft::ir
