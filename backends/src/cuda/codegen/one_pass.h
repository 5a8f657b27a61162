#pragma once

// Note [One pass]
//
// A softmax goes over its row once for the peak, and again for the sum of exp(x - peak). If the row
// is too long for registers, each thread instead keeps the sum for the greatest x that it has seen,
// and scales it down whenever it sees a greater one.

#include "backends/src/lower/nest_plan.h"

namespace weft::backends::cuda {

/// Joins each such pair of nests over at least `min_terms`, at any depth, into one that has
/// `shifted` set.
void find_peaks_in_passing(Block& block, std::vector<FlatNest>& nests, std::int64_t min_terms);

}  // namespace weft::backends::cuda
