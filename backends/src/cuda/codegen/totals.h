#pragma once

// What one run of a GPU's plan asks of the card. These are counts, and not measurements.

#include <cstdint>

#include "backends/src/cuda/codegen/kernel_source.h"
#include "backends/src/plan/launch_note.h"

namespace weft::backends::cuda {

/// A While counts as one trip, and a Branch as its dearest case.
struct Totals {
  std::int64_t launches = 0;  // a library's product is one
  std::int64_t global_bytes = 0;
};

/// The plan must be annotated.
Totals totals_of(const Block& block);

/// What one launch of these steps moves in global memory. The caches serve what it has already
/// read or written.
Traffic global_traffic(const Block& steps, const KernelSource& kernel, const Setting& setting);

}  // namespace weft::backends::cuda
