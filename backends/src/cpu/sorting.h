#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/src/plan/routines.h"

namespace weft::backends::cpu {

void argsort_rows(const Argsort& sort, const std::byte* keys, std::int32_t* order);

}  // namespace weft::backends::cpu
