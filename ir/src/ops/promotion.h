// Which dtype operands meet in.
#pragma once

#include <absl/types/span.h>
#include <weft/array.h>

#include <functional>
#include <vector>

#include "ir/src/trace/number.h"

namespace weft::ir {

using Operands = absl::Span<const std::reference_wrapper<const Operand>>;

/// Whether it is a C++ number, be it given as one or held in an Array.
bool is_number(const Operand& x);

/// The least upper bound in JAX's lattice.
DType promote(DType a, DType b);
/// The arrays' common dtype, raised only by a number of a higher kind, or by an integer in an Array
/// that may not fit. With no arrays, the default dtype of the numbers' result.
DType common_dtype(Operands operands);
DType common_dtype(const Arrays& arrays);

/// Whether `x` is a number that would take this dtype from an array.
bool adopts(const Array& x, DType dtype);
/// The arrays, with each number that adopts the dtype of its counterpart in `types` converted.
Arrays adopting(Arrays arrays, const std::vector<Type>& types);

/// From the operands' common dtype to the one that an op computes in. `real_float` refuses complex.
using DTypeRule = DType (*)(DType);
DType at_least_integer(DType dtype);
DType at_least_float(DType dtype);
DType real_float(DType dtype);
/// The dtype of a sum or a product of `terms` elements.
DType total_dtype(DType dtype, std::int64_t terms);

/// f32 for the half types, so that a composite rounds once.
inline DType widened(DType dtype) { return is_half(dtype) ? f32 : dtype; }

/// `dtype`, or a wider one if a number among the operands may be outside its normal range.
DType dtype_with_room(DType dtype, Operands operands);

/// Fails unless the dtype is of one of the kinds.
void require(DType dtype, Kinds kinds);

}  // namespace weft::ir
