// One elementwise op, compiled from a plan that is built by hand, without the lowering.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "backends/src/machine/executable.h"
#include "ir/src/core/scalar_op.h"

namespace weft::test {

struct VectorUnit {
  backends::IsaLimit isa;
  int lanes;
};

/// Its buffers are the operands and then the result, of `count` elements each.
std::shared_ptr<const backends::Executable> compile_elementwise(ir::ScalarOp op,
                                                                const std::vector<DType>& operands,
                                                                DType to, std::int64_t count,
                                                                VectorUnit unit);

template <class... Elements>
void run_on(const backends::Executable& program, std::vector<Elements>&... buffers) {
  program.run(std::vector<std::byte*>{reinterpret_cast<std::byte*>(buffers.data())...});
}

}  // namespace weft::test
