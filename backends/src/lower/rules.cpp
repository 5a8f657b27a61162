// The dispatch over primitives, and the rules for elementwise ops and views.
#include "backends/src/lower/rules.h"

#include <utility>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/limits.h"

namespace weft::backends {
namespace {

/// Whether it widens the terms of a reduction. Terms that must be stored are then better stored
/// before it.
bool widens_terms(const Frame& frame, const Equation& equation) {
  const Var wide = equation.outputs[0];
  if (!equation.is(ScalarOp::kConvert) ||
      frame.type(wide).bytes() <= frame.type(equation.inputs[0]).bytes()) {
    return false;
  }
  const auto users = frame.only_users(wide);
  return users && users->size() == 1 && users->front()->op == Op::kReduce;
}

/// Whether it widens a half type that would have to be stored on one side of it or the other.
bool widens_for_many(const Frame& frame, const Equation& equation) {
  const ExprPtr& x = frame[equation.inputs[0]].expr;
  if (!equation.is(ScalarOp::kConvert) || !ir::is_half(x->dtype) ||
      frame.plan().machine().instructions_per_byte == 0 || x->buffers.empty()) {
    return false;
  }
  const auto users = frame.only_users(equation.outputs[0]);
  return users && users->size() > 1;
}

Tensor map(Frame& frame, const Equation& equation) {
  const ScalarOp op = equation.as<ir::MapAttrs>().op;
  if (op == ScalarOp::kOpaque) return frame[equation.inputs[0]];
  if (widens_for_many(frame, equation)) frame.stored(equation.inputs[0]);
  const auto formula = [&] {
    return apply(op, frame.type(equation.outputs[0]).dtype,
                 ir::each(equation.inputs, [&](Var v) { return frame[v].expr; }));
  };
  if (formula()->reduces) {
    // A mask is better stored by the kernel that makes it than recomputed from wider data.
    for (const Var v : equation.inputs) {
      const Expr& x = *frame[v].expr;
      if (x.dtype == boolean && !x.reduces && !is_cheap(frame[v].expr)) frame.stored(v);
    }
  }
  if (formula()->cost > kMaxEpilogueCost || widens_terms(frame, equation)) {
    for (const Var v : equation.inputs) {
      if (frame[v].expr->reduces) frame.stored(v);
    }
  }
  return {formula()};
}

Tensor broadcast(Frame& frame, const Equation& equation) {
  const Var x = equation.inputs[0];
  const Type& result = frame.type(equation.outputs[0]);
  const bool repeats = result.size() > frame.type(x).size();
  if (repeats) frame.repeatable(x);
  return {move_axes(frame[x].expr, equation.as<ir::BroadcastAttrs>().axes, result.rank()),
          frame[x].writable && !repeats};
}

Tensor reshape(Frame& frame, const Equation& equation) {
  const Var x = equation.inputs[0];
  const Shape& from = frame.type(x).shape;
  const Shape& to = equation.as<ir::ReshapeAttrs>().shape;
  if (ExprPtr view = reshaped(frame[x].expr, from, to)) return {view, frame[x].writable};
  if (!frame[x].expr->is_stored()) frame.stored(x);
  if (!reshaped(frame[x].expr, from, to)) frame.dense(x);
  return {reshaped(frame[x].expr, from, to), frame[x].writable};
}

Tensor transpose(const Tensor& x, const AxisList& axes) {
  return {move_axes(x.expr, ir::inverse_permutation(axes), ir::count(axes)), x.writable};
}

void lower_equation(Frame& frame, const Equation& equation) {
  const auto define = [&](Tensor tensor) { frame.define(equation.outputs[0], std::move(tensor)); };
  switch (equation.op) {
    case Op::kConstant: return define({literal(equation.as<ir::ConstantAttrs>().value)});
    case Op::kIota: {
      const auto& [dtype, size] = equation.as<ir::IotaAttrs>();
      return define({coordinate(dtype, size)});
    }
    case Op::kMap: return define(map(frame, equation));
    case Op::kBroadcast: return define(broadcast(frame, equation));
    case Op::kReshape: return define(reshape(frame, equation));
    case Op::kTranspose:
      return define(transpose(frame[equation.inputs[0]], equation.as<ir::TransposeAttrs>().axes));
    case Op::kSlice: {
      const Tensor& x = frame[equation.inputs[0]];
      return define({sliced(x.expr, equation.as<ir::SliceAttrs>()), x.writable});
    }
    case Op::kConcat: return frame.define_concat(equation);
    case Op::kReduce: return lower_reduce(frame, equation);
    case Op::kDot: return lower_dot(frame, equation);
    case Op::kArgsort: return lower_argsort(frame, equation);
    case Op::kGather: return lower_gather(frame, equation);
    case Op::kScatter: return lower_scatter(frame, equation);
    case Op::kScan: return lower_scan(frame, equation);
    case Op::kWhile: return lower_while(frame, equation);
    case Op::kCond: return lower_cond(frame, equation);
    case Op::kComposite: return lower_composite(frame, equation);
    case Op::kCollective: return lower_message(frame, equation);
    case Op::kEffect: return lower_effect(frame, equation);
    case Op::kExtension: return lower_extension(frame, equation);
    case Op::kAssociativeScan:
    case Op::kCall:
    case Op::kRemat:
    case Op::kCustom:
    case Op::kSelf: ir::unreachable("an earlier pass removes this op");
  }
}

}  // namespace

void lower_body(PlanBuilder& plan, const Graph& graph, const std::vector<Tensor>& arguments,
                std::vector<View> destinations) {
  ir::check_stack_room();
  Frame frame(plan, graph, std::move(destinations));
  frame.run(arguments, [&](const Equation& equation) { lower_equation(frame, equation); });
}

}  // namespace weft::backends
