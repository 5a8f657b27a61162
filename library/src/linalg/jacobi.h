// Jacobi's rotations. They need no branch, so each small matrix takes a lane. A large one is a
// named composite, for which a CPU calls LAPACK.
#pragma once

#include "library/src/linalg/matrices.h"

namespace weft::linalg {

// Both take a finite square matrix whose largest entry is near 1, and have no derivative.

/// The eigenvalues of a Hermitian matrix, ascending, and the adjoint of its eigenvectors.
Arrays hermitian_eigenpairs(const Array& a);
/// u, s and vh.
Arrays singular_triples(const Array& a);

}  // namespace weft::linalg
