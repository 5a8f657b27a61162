#include "ir/src/control/bind.h"

#include <utility>

namespace weft::ir {

Arrays bind_while(Traced test, Traced step, const Arrays& carry) {
  std::vector<Traced> bodies{std::move(test), std::move(step)};
  const Arrays consts = share_captures(bodies);
  return ir::bind({Op::kWhile, WhileAttrs{count(consts)}, {bodies[0].graph, bodies[1].graph}},
                  join(consts, carry));
}

Arrays bind_while(ArrayFn test, ArrayFn step, const Arrays& carry) {
  const Types types = types_of(carry);
  return bind_while(ir::trace(types, test), ir::trace(types, step), carry);
}

Arrays bind_cond(const Array& index, std::vector<Traced> branches, const Arrays& operands) {
  const Arrays captures = share_captures(branches);
  auto bodies = each(branches, [](const Traced& branch) { return branch.graph; });
  return ir::bind({Op::kCond, {}, std::move(bodies)}, join(Arrays{index}, captures, operands));
}

}  // namespace weft::ir
