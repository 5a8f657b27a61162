// Primitives that run as code of their own: sorts, named composites, messages, effects, and the
// user's.
#include <algorithm>

#include "backends/src/lower/rules.h"
#include "backends/src/machine/work.h"
#include "backends/src/passes/rows.h"
#include "backends/src/plan/routines.h"
#include "ir/src/control/effect_call.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends {
namespace {

using Buffers = std::span<std::byte* const>;

ArrayCall call_for(const Frame& frame, const Equation& equation, std::string name, Shape attributes,
                   Types operands) {
  const double tasks = std::clamp<double>(work(frame.graph(), equation) / kCpu.dispatch_work(), 1,
                                          frame.plan().threads());
  return {std::move(name), frame.plan().options().threads, static_cast<int>(tasks),
          std::move(attributes), std::move(operands)};
}

/// New row-major memory for each output.
std::vector<Address> define_outputs(Frame& frame, const Equation& equation) {
  return ir::each(equation.outputs, [&](Var v) { return frame.define_dense(v).base; });
}

std::vector<Address> dense_inputs(Frame& frame, const Equation& equation) {
  return ir::each(equation.inputs, [&](Var v) { return frame.dense(v).base; });
}

}  // namespace

void lower_argsort(Frame& frame, const Equation& equation) {
  PlanBuilder& plan = frame.plan();
  const Var x = equation.inputs[0];
  const Type& type = frame.type(x);
  const int axis = equation.as<ir::AxisAttrs>().axis;
  const AxisList order = ir::join(ir::other_axes(type.rank(), {axis}), AxisList{axis});
  const Type rows{ir::sort_key_dtype(type.dtype), ir::pick(type.shape, order)};
  const View keys = plan.allocate(rows);
  const View sorted = plan.allocate({i32, rows.shape});
  plan.emit(type.shape,
            {move_axes(load(keys), order, type.rank()), converted(frame[x].expr, rows.dtype)});

  const auto users = frame.only_users(equation.outputs[0]);
  const auto [begin, end] =
      users ? ranks_read(*users, axis, type.shape[axis]) : Ranks{0, type.shape[axis]};
  plan.emit({call_for(frame, equation, "argsort", {begin, end}, {rows})
                 .call({keys.base}, {sorted.base})});
  frame.define(equation.outputs[0], {move_axes(load(sorted), order, type.rank()), true});
}

void lower_composite(Frame& frame, const Equation& equation) {
  const auto& attrs = equation.as<ir::CompositeAttrs>();
  ArrayCall call =
      call_for(frame, equation, attrs.name, attrs.attributes, equation.bodies[0]->param_types());
  if (!frame.plan().machine().routines_take_strides) {
    std::vector<Address> reads = dense_inputs(frame, equation);
    return frame.plan().emit({call.call(std::move(reads), define_outputs(frame, equation))});
  }
  const auto pass = [&](const View& view) {
    call.strides.push_back(view.strides);
    return view.base;
  };
  const std::vector<Address> reads = ir::each(equation.inputs, [&](Var v) {
    const View& view = frame.stored(v);
    return pass(view.strides.empty() || std::abs(view.strides.back()) <= 1 ? view : frame.dense(v));
  });
  const std::vector<Address> writes =
      ir::each(equation.outputs, [&](Var v) { return pass(frame.define_empty(v)); });
  frame.plan().emit({call.call(reads, writes)});
}

void lower_message(Frame& frame, const Equation& equation) {
  const auto& attrs = equation.as<ir::CollectiveAttrs>();
  const Var x = equation.inputs[0];
  const Type& type = frame.type(x);
  const View to = frame.define_dense(equation.outputs[0]);
  const Expr& operand = *frame[x].expr;
  const bool is_ready = operand.is_stored() && operand.view.strides == to.strides;
  // A row of what a loop stacks can travel beyond its trip only from there.
  const bool is_in_place =
      attrs.kind <= ir::CollectiveAttrs::Kind::kMin && (!is_ready || !to.base.strides.empty());
  if (is_in_place) frame.plan().emit(type.shape, {load(to), frame[x].expr});
  if (ir::contains(attrs.sources, -1))
    frame.plan().emit(type.shape, {load(to), literal(ir::Literal{type.dtype})});
  frame.plan().emit(
      {Exchange{attrs, type}.call(is_in_place ? to.base : frame.dense(x).base, to.base)});
}

void lower_effect(Frame& frame, const Equation& equation) {
  if (frame.type(equation.inputs[0]).size() == 0) return;
  if (frame.plan().options().standalone) {
    const std::int64_t number = equation.as<ir::EffectAttrs>().line;
    return frame.plan().emit({LibraryCall{kStopIf, {number}, dense_inputs(frame, equation)}});
  }
  const Types types = ir::each(equation.inputs, [&](Var v) { return frame.type(v); });
  const auto run = [attrs = equation.as<ir::EffectAttrs>(), types](Buffers buffers) {
    ir::run_effect(attrs, types, buffers);
  };
  frame.plan().emit({HostCall{run, dense_inputs(frame, equation),
                              ir::each(types, [](const Type& type) { return type.bytes(); })}});
}

void lower_extension(Frame& frame, const Equation& equation) {
  if (!frame.plan().machine().runs_host_code) {
    ir::fail("the primitive \"", equation.as<ir::ExtensionAttrs>().extension->name(),
             "\" has a kernel for the host only, so it cannot run on a GPU.\n",
             "  Run this function on the CPU, or write the primitive with array ops.");
  }
  const auto type_of = [&](Var v) { return frame.type(v); };
  HostCall call{[extension = equation.as<ir::ExtensionAttrs>().extension,
                 inputs = ir::each(equation.inputs, type_of),
                 outputs = ir::each(equation.outputs, type_of)](Buffers buffers) {
    const std::vector<void*> all(buffers.begin(), buffers.end());
    const std::vector<const void*> read(all.begin(), all.begin() + ir::count(inputs));
    extension->run(inputs, read, outputs, std::span(all).subspan(inputs.size()));
  }};
  call.arguments = dense_inputs(frame, equation);
  call.arguments = ir::join(std::move(call.arguments), define_outputs(frame, equation));
  frame.plan().emit({std::move(call)});
}

}  // namespace weft::backends
