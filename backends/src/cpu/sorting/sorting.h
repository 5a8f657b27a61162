// Sorts along the last axis of one operand, whose dtype has 32 or 64 bits. Ties keep their order,
// NaN is last, and -0 equals +0.
#pragma once

#include <cstddef>
#include <span>

#include "backends/src/plan/routines.h"

namespace weft::backends::cpu {

void sort_rows(const ArrayCall& call, std::span<std::byte* const> buffers);

/// Writes the i32 positions of each row's entries, at least for the ranks from the first attribute
/// up to the second.
void argsort_rows(const ArrayCall& call, std::span<std::byte* const> buffers);

}  // namespace weft::backends::cpu
