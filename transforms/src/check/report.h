// From the mark of a fault back to the user's terms.
#pragma once

#include <weft/error.h>

#include <cstdint>
#include <vector>

#include "ir/src/array/value.h"
#include "transforms/src/check/timeline.h"

namespace weft::transforms {

/// What a checked program tells the host when it has found a fault.
struct Finding {
  std::uint64_t mark = 0;
  ir::Arrays witnesses;
  std::vector<std::int64_t> lanes;  // of the vmaps around `checked`
};

/// Throws the CheckError for a finding in `program`, which was checked at `where`.
[[noreturn]] void report(const Timeline& timeline, const ir::Graph& program, const Finding& finding,
                         Location where);

}  // namespace weft::transforms
