#include "tests/support/elementwise_program.h"

#include "backends/src/cpu/cpu.h"
#include "backends/src/kernel/scalar_code.h"
#include "ir/src/core/lists.h"

namespace weft::test {

using namespace backends;

std::shared_ptr<const Executable> compile_elementwise(ir::ScalarOp op,
                                                      const std::vector<DType>& operands, DType to,
                                                      std::int64_t count, VectorUnit unit) {
  const int arity = ir::count(operands);
  KernelBuilder b(cpu::host_machine(unit.isa).has_fma);
  const auto compute = [&](Term offset, int lanes) {
    const std::vector<Term> terms = ir::each(
        ir::range(0, arity), [&](int i) { return b.load(i, operands[i], lanes, offset, 1); });
    b.store(arity, lanes, offset, 1, emit_scalar_op(op, terms, operands.back(), to));
  };
  const auto tail = static_cast<int>(count % unit.lanes);
  b.loop(count / unit.lanes, [&](Term i) { compute(i * unit.lanes, unit.lanes); });
  if (tail > 0) compute(b.index(count - tail), tail);

  Plan plan{.kernels = {{.may_alias = std::vector<bool>(arity + 1), .code = b.finish()}}};
  Launch launch{.kernel = 0};
  for (int i = 0; i <= arity; ++i) {
    plan.buffers.push_back({count * ir::byte_width(i < arity ? operands[i] : to), i});
    launch.arguments.push_back({i});
  }
  plan.main.push_back({launch});
  return cpu::compile(plan, {.isa = unit.isa});
}

}  // namespace weft::test
