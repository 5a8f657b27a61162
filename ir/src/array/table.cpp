#include "ir/src/array/table.h"

#include <algorithm>

#include "ir/src/core/diagnostics.h"

namespace weft::ir {

Types Table::infer(const Types& inputs) const {
  if (!inputs.empty()) fail("a table takes no operands.");
  return {elements_.type()};
}

void Table::run(const Types& /*input_types*/, std::span<const void* const> /*inputs*/,
                const Types& output_types, std::span<void* const> outputs) const {
  std::copy_n(data_of(elements_), output_types[0].bytes(), static_cast<std::byte*>(outputs[0]));
}

}  // namespace weft::ir
