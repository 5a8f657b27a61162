// How wide the sums are that the library makes.
//
// Note [Accumulators]
//
// A sum stalls once its total is so large that a term is lost in rounding: after 256 equal terms in
// bf16. Long before that it drifts. So whatever the library adds up is kept in f32 at least, in f64
// if it takes more than kMaxChain terms one after another, and is rounded once at the end. Sums
// that a user writes with `+` keep the user's dtype.
#pragma once

#include <cstdint>

#include "ir/src/core/graph.h"

namespace weft::ir {

/// This many equal terms, added in turn, are off by about 1e-5 in f32.
inline constexpr std::int64_t kMaxChain = 1024;

/// The dtype in which to add up so many terms of `dtype`.
DType accumulator(DType dtype, std::int64_t terms = 1);

/// The same graph, computing in `accumulator(dtype, terms)` wherever it had `dtype`. So do its
/// parameters and results.
GraphPtr accumulating(const GraphPtr& graph, std::int64_t terms);

/// `x` in `accumulator(x.dtype(), terms)`.
Array accumulable(const Array& x, std::int64_t terms = 1);

}  // namespace weft::ir
