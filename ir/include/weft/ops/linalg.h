// Products, and parts of matrices. A matrix is the last two axes of an array.
#pragma once

#include <weft/array.h>

#include <string_view>

namespace weft {

/// The matrix product. Leading axes broadcast; a vector is a row on the left, a column on the
/// right.
WEFT_API Array matmul(const Operand& a, const Operand& b);
/// Sums products over the last axis of `a` and the second to last (or only) axis of `b`.
WEFT_API Array dot(const Operand& a, const Operand& b);
/// The sum of conj(a) * b, with both flattened.
WEFT_API Array vdot(const Operand& a, const Operand& b);
/// The same along one axis. The others broadcast.
WEFT_API Array vecdot(const Operand& a, const Operand& b, int axis = -1);
/// The matrix of a[i] * b[j], with both flattened.
WEFT_API Array outer(const Operand& a, const Operand& b);
/// Sums products over the last `count` axes of `a` and the first of `b`, or over the axes listed.
WEFT_API Array tensordot(const Operand& a, const Operand& b, int count = 2);
WEFT_API Array tensordot(const Operand& a, const Operand& b, const std::vector<int>& a_axes,
                         const std::vector<int>& b_axes);

/// Einstein summation, in NumPy's notation: `einsum("...ij,jk->...ik", a, b)`.
WEFT_API Array einsum(std::string_view spec, const std::vector<Array>& operands,
                      Location where = Location::here());
template <std::convertible_to<Array>... Rest>
Array einsum(std::string_view spec, const Operand& first, const Rest&... rest) {
  return einsum(spec, std::vector<Array>{first.array(), rest...}, first.where());
}

/// Zeroes what is above, or below, the `k`th diagonal of each matrix.
WEFT_API Array tril(const Operand& x, std::int64_t k = 0);
WEFT_API Array triu(const Operand& x, std::int64_t k = 0);
/// The `k`th diagonal of each matrix.
WEFT_API Array diagonal(const Operand& x, std::int64_t k = 0);
/// A matrix with a vector on its diagonal, or the diagonal of a matrix.
WEFT_API Array diag(const Operand& x);

WEFT_INTEGER_AFTER(tensordot, const Operand&, const Operand&)
WEFT_INTEGER_AFTER(tril, const Operand&)
WEFT_INTEGER_AFTER(triu, const Operand&)
WEFT_INTEGER_AFTER(diagonal, const Operand&)

}  // namespace weft
