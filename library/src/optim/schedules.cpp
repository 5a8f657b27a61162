#include <weft/ops.h>
#include <weft/optim.h>

#include <numbers>

#include "ir/src/ops/operands.h"

namespace weft::optim {
namespace {

/// The share of `steps` that `done` of them make, from 0 to 1. No steps are over at once.
Array progress(const Array& done, std::int64_t steps) {
  if (steps < 0) ir::fail("the number of steps must not be negative, but is ", steps, ".");
  return steps == 0 ? ir::convert(done >= 0, f64) : clip(done / steps, 0, 1);
}

/// In f32, the last steps of a long run would be one.
Array as_float(const Operand& step) {
  ir::require(ir::type_of(step).dtype, ir::kRealKinds);
  return ir::cast(step, f64);
}

}  // namespace

Array warmup(const Operand& step, std::int64_t steps) {
  const ir::OpScope scope("optim::warmup", step.where());
  return ir::convert(progress(as_float(step) + 1, steps), f32);
}

Array cosine_decay(const Operand& step, std::int64_t steps, double floor) {
  const ir::OpScope scope("optim::cosine_decay", step.where());
  // (1 + cos(pi p)) / 2, in a form that does not cancel near its end.
  const Array height = square(sin(std::numbers::pi / 2 * (1 - progress(as_float(step), steps))));
  return ir::convert(floor + (1 - floor) * height, f32);
}

Array warmup_cosine(const Operand& step, std::int64_t warmup_steps, std::int64_t total_steps,
                    double floor) {
  const ir::OpScope scope("optim::warmup_cosine", step.where());
  const Array rise = warmup(step, warmup_steps);
  if (total_steps < warmup_steps) {
    ir::fail("the warm-up of ", warmup_steps, " steps is longer than the total of ", total_steps,
             ".\n  The total includes the warm-up.");
  }
  return rise * cosine_decay(as_float(step) - warmup_steps, total_steps - warmup_steps, floor);
}

}  // namespace weft::optim
