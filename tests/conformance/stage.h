// Where the cases run.
#pragma once

#include <weft/device.h>

#include <memory>
#include <stdexcept>
#include <string>

#include "options.h"
#include "tests/cuda/emulator/control.h"

namespace weft::conformance {

/// This machine lacks the GPU or the toolkit that a target needs.
struct Unavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Exporter;

struct Stage {
  Device device;
  bool only_compiles = false;
  emulator::Control* emulator = nullptr;
  std::shared_ptr<const Exporter> exporter = {};
};

/// Once in a process. Names a CUDA device on standard error.
Stage set_up(Target target);

}  // namespace weft::conformance
