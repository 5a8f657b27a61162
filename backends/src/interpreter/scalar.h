// What each elementwise op means for one element.
#pragma once

#include <span>

#include "ir/src/core/scalar_op.h"

namespace weft::backends::interpreter {

/// Applies `op` to operands that `ir::result_dtype` accepts; `to` is the dtype that it gave.
ir::Literal evaluate(ir::ScalarOp op, std::span<const ir::Literal> operands, DType to);

}  // namespace weft::backends::interpreter
