#include "backends/src/machine/tuning.h"

namespace weft::backends {

Tuning Tuning::for_gpu() {
  return {.on_gpu = true,
          .large_bytes = 32 << 10,
          .min_loop_work = 3e5,
          .step_elements = 128,
          .tile_elements = 2 << 10,
          .max_groups = 512,
          .max_grouped_bytes = 32 << 20,
          .min_steps = 16,
          .max_chunk_steps = INT64_MAX / 2,
          .chunk_bytes = 64 << 20,
          .max_staged_bytes = 1 << 20,
          .max_thin_rows = 1024,
          .max_thin_terms = 1024};
}

Tuning Tuning::eager() const {
  Tuning tiny = *this;
  tiny.large_bytes = 0;
  tiny.min_loop_work = 0;
  tiny.max_repeated_share = 1e3;
  tiny.step_elements = tiny.product_elements = tiny.tile_elements = 4;
  tiny.min_elements = tiny.min_rows = 1;
  tiny.max_groups = 8;
  tiny.min_steps = 2;
  tiny.min_product_work = 1;
  tiny.max_chunk_steps = 3;
  tiny.max_serial_windows = 1;
  tiny.max_serial_elements = tiny.max_serial_comparisons = 2;
  return tiny;
}

}  // namespace weft::backends
