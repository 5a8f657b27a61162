// Which GPUs this machine has. Asking makes no context, and so takes none of their memory.
#pragma once

#include <cstdint>
#include <string>

#include "backends/src/cuda/api.h"

namespace weft::backends::cuda {

struct Card {
  CuDevice handle = 0;
  std::string name;
  int architecture = 0;  // the compute capability: 80 for sm_80
  std::int64_t memory_bytes = 0;
  bool has_watchdog = false;
};

/// At least 1. Throws Error with the reason if there is no driver, no card or no NVRTC, or if the
/// driver cannot run what NVRTC makes.
int card_count();

/// Throws likewise, and if there is no card of that number.
Card find_card(int index);

}  // namespace weft::backends::cuda
