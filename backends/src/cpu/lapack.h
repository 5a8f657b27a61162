// The kernels of the composites "eigh" and "svd", on the system's LAPACK. It is loaded on first
// use.
#pragma once

#include <cstddef>
#include <span>

#include "backends/src/plan/routines.h"

namespace weft::backends::cpu {

bool takes_eigh(const ir::Types& in, const ir::Types& out);
/// (matrices) -> (values, the adjoints of the vectors)
void eigh_matrices(const ArrayCall& call, std::span<std::byte* const> buffers);

bool takes_svd(const ir::Types& in, const ir::Types& out);
/// (square matrices) -> (u, s, vh)
void svd_matrices(const ArrayCall& call, std::span<std::byte* const> buffers);

}  // namespace weft::backends::cpu
