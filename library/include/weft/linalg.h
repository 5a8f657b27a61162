// Factorisations, solvers and functions of matrices, real and complex.
//
// A matrix is the last two axes of an array, and leading axes broadcast. A right-hand side with one
// axis is a vector. Half types compute in f32 and round once. A matrix that is singular, indefinite
// or not finite, where it must not be, gives NaN in its own results alone.
#pragma once

#include <weft/array.h>
#include <weft/ops/axes.h>

namespace weft::linalg {

/// The lower triangular L for which L L^H is the Hermitian part of `a`.
WEFT_API Array cholesky(const Operand& a);
/// The x for which a x = b, given the Cholesky factor of `a`.
WEFT_API Array cho_solve(const Operand& factor, const Operand& b);

struct Triangular {
  bool lower = true;           ///< The other triangle is not read.
  bool adjoint = false;        ///< Solves a^H x = b.
  bool unit_diagonal = false;  ///< The diagonal is taken as ones, and not read.
};

/// The x for which a x = b.
WEFT_API Array solve_triangular(const Operand& a, const Operand& b, const Triangular& form = {});
WEFT_API Array solve(const Operand& a, const Operand& b);
WEFT_API Array inv(const Operand& a);

/// Row i of lower upper is row permutation[i] of the matrix. `lower` has a unit diagonal.
struct [[nodiscard(WEFT_KEEP_RESULT)]] Lu {
  Array permutation, lower, upper;
};

/// With partial pivoting, for a matrix of any shape and rank.
WEFT_API Lu lu(const Operand& a);
/// The x for which a x = b, given lu(a).
WEFT_API Array lu_solve(const Lu& factors, const Operand& b);

/// The determinant is sign * exp(logabsdet). A singular matrix has 0 and -infinity.
struct [[nodiscard(WEFT_KEEP_RESULT)]] Slogdet {
  Array sign, logabsdet;
};

WEFT_API Array det(const Operand& a);
WEFT_API Slogdet slogdet(const Operand& a);

/// `q` has orthonormal columns, and `r` is upper triangular.
struct [[nodiscard(WEFT_KEEP_RESULT)]] Qr {
  Array q, r;
};

/// With `full`, `q` is square.
WEFT_API Qr qr(const Operand& a, bool full = false);

/// The values ascend, and column i of `vectors` belongs to value i.
struct [[nodiscard(WEFT_KEEP_RESULT)]] Eigh {
  Array values, vectors;
};

/// Of the Hermitian part of `a`.
WEFT_API Eigh eigh(const Operand& a);
WEFT_API Array eigvalsh(const Operand& a);

/// The matrix is u diag(s) vh, and `s` descends.
struct [[nodiscard(WEFT_KEEP_RESULT)]] Svd {
  Array u, s, vh;
};

/// With `full`, `u` and `vh` are square.
WEFT_API Svd svd(const Operand& a, bool full = false);
WEFT_API Array svdvals(const Operand& a);

// These take singular values up to `rtol` times the largest as zero. By default that is the dtype's
// epsilon times the matrix's longer side. A half type takes f32's, or its own epsilon if that is
// more.

/// The shortest x that minimises |a x - b|.
WEFT_API Array lstsq(const Operand& a, const Operand& b, std::optional<double> rtol = {});
/// The Moore-Penrose pseudo-inverse.
WEFT_API Array pinv(const Operand& a, std::optional<double> rtol = {});
/// -1 for a matrix that is not finite.
WEFT_API Array matrix_rank(const Operand& a, std::optional<double> rtol = {});

/// The matrix exponential.
WEFT_API Array expm(const Operand& a);
/// A negative exponent is a power of the inverse.
WEFT_API Array matrix_power(const Operand& a, std::int64_t exponent);

/// sum(|x|^order)^(1 / order). An infinite order gives an extreme, and 0 counts what is not zero.
WEFT_API Array vector_norm(const Operand& x, double order = 2, const Axes& axes = {},
                           bool keepdims = false);

enum class MatrixNorm : std::uint8_t { kFrobenius, kNuclear };

WEFT_API Array matrix_norm(const Operand& a, MatrixNorm kind = MatrixNorm::kFrobenius);
/// For 1, 2 and infinity, the largest column sum, singular value or row sum. For their negatives,
/// the smallest.
WEFT_API Array matrix_norm(const Operand& a, double order);

/// The sum of the `k`th diagonal.
WEFT_API Array trace(const Operand& a, std::int64_t k = 0);
/// The cross product of vectors of three elements.
WEFT_API Array cross(const Operand& a, const Operand& b, int axis = -1);

WEFT_INTEGER_AFTER(matrix_power, const Operand&)
WEFT_INTEGER_AFTER(trace, const Operand&)
WEFT_INTEGER_AFTER(cross, const Operand&, const Operand&)

}  // namespace weft::linalg

namespace weft::random {

/// Normal vectors, as [shape..., n]. The covariance must be positive definite.
WEFT_API Array multivariate_normal(const Operand& key, const Operand& mean,
                                   const Operand& covariance, const Shape& shape = {});

}  // namespace weft::random
