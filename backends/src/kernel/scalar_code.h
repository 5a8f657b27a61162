// The meaning of each elementwise op in kernel IR, shared by every compiling back end.
#pragma once

#include <span>

#include "backends/src/kernel/builder.h"
#include "ir/src/core/scalar_op.h"

namespace weft::backends {

/// Emits `op`. `from` is the IR dtype of its last operand and `to` that of its result; the Terms
/// hold both in their register dtypes. On c64 it takes only kReal, kImag, kComplex, kSelect and the
/// identities: complex arithmetic has been split into real arithmetic before.
Term emit_scalar_op(ir::ScalarOp op, std::span<const Term> operands, DType from, DType to);

/// `total + x * y`, for a sum of products; see Note [Zero wins] and Note [Pairs].
Term add_product(Term total, Term x, Term y, bool zero_wins);

}  // namespace weft::backends
