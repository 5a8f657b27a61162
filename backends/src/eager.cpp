#include "backends/src/interpreter.h"
#include "ir/src/device.h"

namespace weft::ir {
namespace {

class InterpretingDevice final : public Device {
 public:
  Arrays run(const Primitive& primitive, const Arrays& inputs, const Types& outputs) override {
    return backends::interpret(primitive, inputs, outputs);
  }
};

}  // namespace

Device& current_device() {
  static InterpretingDevice device;
  return device;
}

}  // namespace weft::ir
