#include <weft/function.h>

#include <algorithm>

#include "ir/src/core/diagnostics.h"
#include "ir/src/ops/operands.h"
#include "ir/src/trace/user_function.h"

namespace weft {
namespace {

/// Whether a float number that met such an array would be anything but f32 or c64.
bool changes_numbers(const Type& type) {
  return ir::is_half(type.dtype) ||
         (ir::byte_width(ir::real_part(type.dtype)) == 8 && !ir::is_key(type.dtype));
}

/// A Function shows its argument types, and is stored and run elsewhere. So a number is taken in
/// its default dtype unless some array could tell the difference.
ir::Traced trace_function(detail::FlatCall& call) {
  ir::check_devices(call);
  const ir::Types given = ir::types_of(call.arguments);
  const auto body = [&](const ir::Arrays& in) { return ir::call_user(call, in); };
  const ir::Traced traced =
      ir::trace_like(ir::each(call.arguments, ir::without_known_value), given, body);
  const ir::Types outside = ir::join(ir::types_of(traced.captures), given);
  const bool keeps =
      traced.graph->param_types() == outside ||
      std::ranges::any_of(ir::join(outside, traced.graph->result_types()), changes_numbers);
  return keeps ? traced : ir::trace(given, body);
}

}  // namespace

const ir::Traced& ir::Traced::of(const Function& function) { return *function.traced_; }

Function ir::Traced::wrap(Traced traced) {
  return Function(std::make_shared<const Traced>(std::move(traced)));
}

Function::Function(detail::FlatCall& call) {
  const ir::OpScope scope("trace", {});
  traced_ = std::make_shared<const ir::Traced>(trace_function(call));
}

std::vector<Type> Function::argument_types() const {
  return ir::sublist(traced_->graph->param_types(), traced_->captures.size());
}

std::vector<Type> Function::result_types() const { return traced_->graph->result_types(); }

std::vector<Array> Function::call(const detail::Leaves& leaves, Location where) const {
  const ir::OpScope scope("Function", where);
  const ir::Arrays given = ir::adopting(leaves, argument_types());
  if (ir::types_of(given) != argument_types()) {
    ir::fail("traced for ", argument_types(), ", but called with ", ir::types_of(given),
             ".\n  Trace it again for these types.");
  }
  return ir::bind({ir::Op::kCall, {}, {traced_->graph}}, ir::join(traced_->captures, given));
}

}  // namespace weft
