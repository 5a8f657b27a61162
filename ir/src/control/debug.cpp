// The front ends of print, callback and assert_that.
#include <weft/debug.h>

#include "ir/src/control/effect_call.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"
#include "ir/src/trace/effects.h"

namespace weft::detail {
namespace {

ir::Arrays arrays_of(const std::vector<Operand>& operands) {
  return ir::each(operands, [](const Operand& x) { return x.array(); });
}

}  // namespace

void run_print(const Format& format, const std::vector<Operand>& arrays) {
  const ir::OpScope scope("print", format.where);
  ir::bind_effect({.format = format.text}, ir::constant(boolean, true), arrays_of(arrays));
}

void run_assertion(const Operand& condition, const Format& message,
                   const std::vector<Operand>& arrays) {
  const Location where = condition.where();
  const ir::OpScope scope("assert_that", where);
  const Array holds = condition.array();
  if (holds.dtype() != boolean) {
    ir::fail("the condition is ", holds.type(), ", but must be bool.\n  Compare it with 0.");
  }
  const Array everywhere = ir::reduce(ir::ScalarOp::kMin, holds, ir::range(0, holds.rank()));
  ir::bind_effect({ir::EffectAttrs::Kind::kAssertion, message.text,
                   where.file != nullptr ? where.file : "", where.line},
                  ir::map(ir::ScalarOp::kNot, {everywhere}), arrays_of(arrays));
}

void run_callback(std::function<void(const Leaves&)> f, const Leaves& leaves, Location where) {
  const ir::OpScope scope("callback", where);
  const auto each_lane = [f = std::move(f)](const ir::EffectCall& call) {
    for (const std::int64_t lane : call.active_lanes()) f(call.operands(lane));
  };
  ir::bind_callback(each_lane, ir::constant(boolean, true), leaves);
}

}  // namespace weft::detail
