// Large matrix products on a GPU, which cuBLAS computes.
#pragma once

#include <array>

#include "backends/src/lower/frame.h"

namespace weft::backends {

/// Whether the product is worth a call, and so gives up fusing. `eager` takes any size, for tests.
bool suits_library(const ir::DotAttrs& attrs, const Type& lhs, const Type& rhs, bool eager);

/// New memory for `v` with padded rows, if `user` is such a product and would otherwise copy it.
std::optional<View> allocate_as_factor(const Frame& frame, Var v, const Equation& user);

/// Defines the plain product, whatever `zero_wins` says. Returns the factors, as it read them.
std::array<ExprPtr, 2> lower_library_product(Frame& frame, const Equation& equation);

}  // namespace weft::backends
