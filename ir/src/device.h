// All that the IR knows of back ends.
#pragma once

#include "ir/src/primitive.h"
#include "ir/src/value.h"

namespace weft::ir {

class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// Runs one primitive now, on concrete arrays that its shape rule has accepted.
  virtual Arrays run(const Primitive& primitive, const Arrays& inputs, const Types& outputs) = 0;
};

/// Where this thread's ops run outside a trace. The back ends define it.
Device& current_device();

}  // namespace weft::ir
