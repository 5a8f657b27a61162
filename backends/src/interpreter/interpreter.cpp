// The primitives that hold functions, and the walk over a graph.
#include "backends/src/interpreter/interpreter.h"

#include <algorithm>
#include <cstring>

#include "backends/src/interpreter/array_ops.h"
#include "backends/src/interpreter/elements.h"
#include "ir/src/control/effect_call.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/limits.h"
#include "ir/src/core/memory_limit.h"
#include "ir/src/trace/build.h"
#include "ir/src/trace/named_axes.h"

namespace weft::backends {
namespace {

using ir::Arrays;
using ir::join;
using ir::Op;
using ir::sublist;

/// Entry `i` along the leading axis of each array.
Arrays read_step(const Arrays& stacks, std::int64_t i) {
  return ir::each(stacks, [&](const Array& stack) {
    Array step = ir::allocate(ir::unstacked(stack.type()));
    const std::int64_t bytes = step.type().bytes();
    std::memcpy(ir::data_of(step), ir::data_of(stack) + i * bytes, bytes);
    return step;
  });
}

void write_step(const Arrays& stacks, std::int64_t i, const Arrays& steps) {
  for (std::size_t k = 0; k < stacks.size(); ++k) {
    const std::int64_t bytes = steps[k].type().bytes();
    std::memcpy(ir::data_of(stacks[k]) + i * bytes, ir::data_of(steps[k]), bytes);
  }
}

Arrays run_scan(const ir::Primitive& scan, const Arrays& in, const ir::Types& outputs) {
  const auto& attrs = scan.as<ir::ScanAttrs>();
  const int first_x = attrs.num_consts + attrs.num_carry;
  const Arrays consts = sublist(in, 0, attrs.num_consts);
  const Arrays xs = sublist(in, first_x);
  const Arrays ys = ir::each(sublist(outputs, attrs.num_carry), ir::allocate);
  Arrays carry = sublist(in, attrs.num_consts, first_x);
  for (std::int64_t trip = 0; trip < attrs.length; ++trip) {
    const std::int64_t i = attrs.reverse ? attrs.length - 1 - trip : trip;
    const Arrays results = interpret(*scan.bodies[0], join(consts, carry, read_step(xs, i)));
    carry = sublist(results, 0, attrs.num_carry);
    write_step(ys, i, sublist(results, attrs.num_carry));
  }
  return join(carry, ys);
}

Arrays run_while(const ir::Primitive& loop, const Arrays& in) {
  const Arrays consts = sublist(in, 0, loop.as<ir::WhileAttrs>().num_consts);
  Arrays carry = sublist(in, consts.size());
  while (interpret(*loop.bodies[0], join(consts, carry))[0].item<bool>()) {
    carry = interpret(*loop.bodies[1], join(consts, carry));
  }
  return carry;
}

/// Combines neighbours in a balanced tree, so that rounding errors grow with the logarithm of the
/// length. Going up, the last entry of each aligned run of 2, 4, 8... becomes that run's total;
/// going down, each run that does not start the sequence takes in all that comes before it.
Arrays run_associative_scan(const ir::Primitive& scan, const Arrays& in) {
  const auto& attrs = scan.as<ir::AssociativeScanAttrs>();
  const Arrays consts = sublist(in, 0, attrs.num_consts);
  const Arrays ys = ir::each(sublist(in, attrs.num_consts),
                             [](const Array& x) { return interpreter::copy(x, x.type()); });
  const std::int64_t length = ys[0].shape()[0];
  const auto place = [&](std::int64_t nth) { return attrs.reverse ? length - nth : nth - 1; };
  const auto absorb_runs = [&](std::int64_t first, std::int64_t run) {
    for (std::int64_t nth = first; nth <= length; nth += 2 * run) {
      const Arrays pair = join(read_step(ys, place(nth - run)), read_step(ys, place(nth)));
      write_step(ys, place(nth), interpret(*scan.bodies[0], join(consts, pair)));
    }
  };
  std::int64_t run = 1;
  for (; 2 * run <= length; run *= 2) absorb_runs(2 * run, run);
  for (; run >= 1; run /= 2) absorb_runs(3 * run, run);
  return ys;
}

Arrays run_extension(const ir::Extension& extension, const Arrays& in, const ir::Types& outputs) {
  Arrays out = ir::each(outputs, ir::allocate);
  const auto sources = ir::each(in, [](const Array& x) -> const void* { return ir::data_of(x); });
  const auto targets = ir::each(out, [](const Array& x) -> void* { return ir::data_of(x); });
  extension.run(ir::types_of(in), sources, outputs, targets);
  return out;
}

Array run_message(const ir::CollectiveAttrs& attrs, const Array& x, const Type& type) {
  Array result = interpreter::tabulate(type, [&](std::int64_t) { return ir::Literal{type.dtype}; });
  detail::Message message = ir::message_for(attrs, x.type());
  message.from = ir::data_of(x);
  message.to = ir::data_of(result);
  ir::find_transport(attrs.axis.ranks)->exchange(message);
  return result;
}

Arrays apply_op(const ir::Primitive& p, const Arrays& in, const ir::Types& out) {
  namespace ops = interpreter;
  switch (p.op) {
    case Op::kConstant:
      return {ops::tabulate(out[0], [&](std::int64_t) { return p.as<ir::ConstantAttrs>().value; })};
    case Op::kIota: return {ops::iota(out[0])};
    case Op::kMap: return {ops::map(p.as<ir::MapAttrs>().op, in, out[0])};
    case Op::kBroadcast: return {ops::broadcast(p.as<ir::BroadcastAttrs>(), in[0], out[0])};
    case Op::kReshape: return {ops::copy(in[0], out[0])};
    case Op::kTranspose: return {ops::transpose(p.as<ir::TransposeAttrs>(), in[0], out[0])};
    case Op::kSlice: return {ops::slice(p.as<ir::SliceAttrs>(), in[0], out[0])};
    case Op::kConcat: return {ops::concat(p.as<ir::AxisAttrs>().axis, in, out[0])};
    case Op::kReduce: return {ops::reduce(p.as<ir::ReduceAttrs>(), in[0], out[0])};
    case Op::kDot: return {ops::dot(p.as<ir::DotAttrs>(), in[0], in[1], out[0])};
    case Op::kArgsort: return {ops::argsort(p.as<ir::AxisAttrs>().axis, in[0], out[0])};
    case Op::kGather: return {ops::gather(p.as<ir::IndexAttrs>(), in, out[0])};
    case Op::kScatter:
      return {ops::scatter(p.as<ir::IndexAttrs>(), in, [](const Array& x, DType to) {
        return ops::map(ir::ScalarOp::kConvert, {x}, {to, x.shape()});
      })};
    case Op::kScan: return run_scan(p, in, out);
    case Op::kWhile: return run_while(p, in);
    case Op::kCond: return interpret(chosen_branch(p, in[0]), sublist(in, 1));
    case Op::kAssociativeScan: return run_associative_scan(p, in);
    case Op::kCall:
    case Op::kComposite:
    case Op::kRemat:
    case Op::kCustom: return interpret(*p.bodies[0], in);
    case Op::kCollective:
      if (!ir::has_effects(p)) ir::fail_unbound(p.as<ir::CollectiveAttrs>().axis);
      return {run_message(p.as<ir::CollectiveAttrs>(), in[0], out[0])};
    case Op::kSelf: ir::unreachable("a self-reference outside its rule");
    case Op::kEffect:
      ir::run_effect(p.as<ir::EffectAttrs>(), ir::types_of(in), ir::each(in, ir::data_of));
      return {};
    case Op::kExtension: return run_extension(*p.as<ir::ExtensionAttrs>().extension, in, out);
  }
  ir::unreachable("op");
}

}  // namespace

Arrays interpret(const ir::Primitive& p, const Arrays& in, const ir::Types& out) {
  const bool may_call_user = p.op == Op::kExtension || p.op == Op::kEffect || !p.bodies.empty();
  if (may_call_user) return apply_op(p, in, out);
  return ir::reporting_exhaustion([&] { return apply_op(p, in, out); });
}

Arrays interpret(const ir::Graph& graph, const Arrays& arguments) {
  WEFT_CHECK(ir::count(arguments) == graph.num_params);
  ir::check_stack_room();
  std::vector<int> uses_left = ir::use_counts(graph);
  Arrays values = arguments;
  values.resize(graph.types.size());
  for (const ir::Equation& equation : graph.equations) {
    const ir::SiteOverride site({ir::name(equation.op), equation.where});
    Arrays outputs = interpret(equation, ir::pick(values, equation.inputs),
                               ir::pick(graph.types, equation.outputs));
    for (const ir::Var v : equation.inputs) {
      if (--uses_left[v] == 0) values[v] = Array();
    }
    for (int i = 0; i < ir::count(outputs); ++i) {
      values[equation.outputs[i]] = std::move(outputs[i]);
    }
  }
  return ir::pick(values, graph.results);
}

const ir::Graph& chosen_branch(const ir::Primitive& cond, const Array& index) {
  return *cond.bodies[std::clamp(index.item<int>(), 0, ir::count(cond.bodies) - 1)];
}

}  // namespace weft::backends
