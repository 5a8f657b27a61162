#include "stage.h"

#include <weft/jit.h>
#include <weft/ops.h>
#include <weft/transfer.h>

#include <cstdio>

#include "exported.h"
#include "tests/cuda/emulator/loader.h"

namespace weft::conformance {
namespace {

Stage on_cuda(emulator::Control* emulator) {
  constexpr Device kDevice = Device::cuda();
  try {
    std::fprintf(stderr, "%s: %s\n", to_string(kDevice).c_str(), kDevice.name().c_str());
  } catch (const Error& error) {
    throw Unavailable(error.what());
  }
  return {.device = kDevice, .emulator = emulator};
}

/// The emulated driver stands in for a card, and the library compiles for it as for a real one.
Stage under_nvrtc(int architecture) {
  emulator::Control& emulator = emulator::load(emulator::Compiler::kReal);
  emulator.set_architecture(architecture);
  Stage stage = on_cuda(&emulator);
  stage.only_compiles = true;
  try {
    jit([](const Array& x) { return -x; }).compile(to_device(array({1.0F, 2.0F}), stage.device));
  } catch (const Error& error) {
    if (std::string(error.what()).find("cannot load") == std::string::npos) throw;
    throw Unavailable(error.what());
  }
  return stage;
}

}  // namespace

Stage set_up(Target target) {
  switch (target) {
    case Target::kCuda: return on_cuda(nullptr);
    case Target::kCudaEmulated: return on_cuda(&emulator::load());
    case Target::kNvrtcSm80: return under_nvrtc(80);
    case Target::kNvrtcSm90: return under_nvrtc(90);
    case Target::kExported:
    case Target::kExportedAarch64:
      return {.exporter = std::make_shared<const Exporter>(target == Target::kExportedAarch64)};
    case Target::kInterpreter:
    case Target::kCpu: break;
  }
  return {};
}

}  // namespace weft::conformance
