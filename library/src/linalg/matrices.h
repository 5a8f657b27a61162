// What the algorithms are written with. Each is for one matrix, of f32, f64, c64 or c128.
//
// Note [Small is lanes, large is blocks]
//
// Up to kInline rows an algorithm is straight-line code on single entries. It fuses into the loop
// around it, and under vmap each matrix takes a lane. Beyond that it is a loop over a few
// blocks, whose work is nearly all products, and which treats a block in the same way. Its code so
// grows only with the logarithm of the size. No algorithm is ever differentiated.
#pragma once

#include <weft/ops.h>

#include <cmath>
#include <cstdint>
#include <vector>

#include "ir/src/ops/operands.h"
#include "ir/src/ops/slopes.h"

namespace weft::linalg {

using ir::Arrays;

inline constexpr std::int64_t kInline = 8;

// From what a user passes to one matrix at a time.

/// These fail unless the operand has such matrices, and give their rows.
std::int64_t require_matrix(const Operand& a);
std::int64_t require_square(const Operand& a);

/// `body` on each matrix of the operands, in their common float dtype.
Arrays each_matrix(const ir::CompositeAttrs& identity, ir::Operands operands, ir::ArrayFn body);
/// `solver(a, b)` likewise, where `b` may be a vector.
Array each_system(const ir::CompositeAttrs& identity, const Operand& a, const Operand& b,
                  absl::FunctionRef<Array(const Array&, const Array&)> solver);

// Arithmetic.

inline Array adjoint(const Array& a) { return conj(ir::transpose(a, {1, 0})); }
inline Array identity_like(const Array& a) { return eye(a.shape(0), a.dtype()); }
inline Array hermitian_part(const Array& a) { return 0.5 * a + 0.5 * adjoint(a); }
inline Array squared_size(const Array& z) {
  return ir::is_complex(z.dtype()) ? square(real(z)) + square(imag(z)) : square(z);
}
/// The product for tangents; see Note [Zero wins].
inline Array times(const Array& a, const Array& b) {
  return ir::dot(a, b, {{}, {}, {1}, {0}, true});
}
/// Zero, or NaN unless `is_sound`. It is computed, so that `checked` finds it and names the
/// culprit.
Array nan_unless(const Array& is_sound, DType dtype, const char* culprit);
inline constexpr const char* kSingular = "a singular matrix";
/// A power of two near the largest entry, by which the matrix is safe to divide.
Array unit_of(const Array& a);

// Parts.

inline Array rows(const Array& a, std::int64_t first, std::int64_t count) {
  return ir::slice_axis(a, 0, first, count);
}
inline Array columns(const Array& a, std::int64_t first, std::int64_t count) {
  return ir::slice_axis(a, 1, first, count);
}
/// As a 1 x 1 matrix.
inline Array entry(const Array& a, std::int64_t i, std::int64_t j) {
  return ir::slice(a, {{i, j}, {1, 1}, {1, 1}});
}

using Entries = std::vector<Arrays>;
Entries entries_of(const Array& a);
Array assembled(const Entries& entries);

/// Reduces `f` of the diagonal's entries to a scalar.
Array over_diagonal(ir::ScalarOp op, const Array& a, absl::FunctionRef<Array(const Array&)> f);

/// The `count` entries from a traced `first` along one axis, which must all be there.
Array part(const Array& a, int axis, const Array& first, std::int64_t count);
Array with_part(const Array& a, int axis, const Array& first, const Array& values);
/// The same along both.
Array window(const Array& a, const Array& i, const Array& j, const Shape& shape);
Array with_window(const Array& a, const Array& i, const Array& j, const Array& values);

/// How a long side is cut. The last block is padded.
struct Blocks {
  explicit Blocks(std::int64_t length);

  std::int64_t total() const { return size * count; }
  /// `x` with zeros after its rows; and a square with the identity after its rows and columns.
  Array with_zeros(const Array& x) const;
  Array with_identity(const Array& a) const;

  /// Runs `step(first, carry)` with the first index of each block.
  using Step = absl::FunctionRef<Arrays(const Array&, const Arrays&)>;
  Arrays for_each(const Arrays& carry, Step step, bool reverse = false) const;
  /// The same for those that start from `begin` on, and before `end`.
  using Update = absl::FunctionRef<Array(const Array&, const Array&)>;
  Array for_each_in(const Operand& begin, const Operand& end, const Array& carry,
                    Update step) const;

  /// Whether a product of two blocks is work enough to take alone, so that zeros can be skipped.
  bool are_coarse() const { return size >= kInline * kInline; }
  /// A strip is then one block long, and otherwise all of them. This runs over those from `begin`.
  std::int64_t strip() const { return are_coarse() ? size : total(); }
  Array for_each_strip(const Array& begin, const Array& carry, Update step) const;

  std::int64_t size, count;
};

// Solving.

/// The x for which tril(a) x = b, or triu(a) x = b. They have no derivative of their own.
Array substitute_forwards(const Array& a, const Array& b, bool unit_diagonal = false);
Array substitute_backwards(const Array& a, const Array& b, bool unit_diagonal = false);

using Solver = absl::FunctionRef<Array(const Array&)>;
/// `solve(b)`, with the derivative of a^-1 b.
Array linear_solve(const Array& a, const Array& b, Solver solve, Solver adjoint_solve);

}  // namespace weft::linalg
