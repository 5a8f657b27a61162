// Binds loops and branches whose bodies are closures. What the bodies capture becomes operands.
#pragma once

#include <vector>

#include "ir/src/trace/trace.h"

namespace weft::ir {

/// `test` and `step` take the carry after their captures.
Arrays bind_while(Traced test, Traced step, const Arrays& carry);
Arrays bind_while(ArrayFn test, ArrayFn step, const Arrays& carry);

/// Each branch takes `operands` after its captures.
Arrays bind_cond(const Array& index, std::vector<Traced> branches, const Arrays& operands);

}  // namespace weft::ir
