#include "backends/src/cuda/cards.h"

#include <array>

#include "backends/src/cuda/compiler.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends::cuda {
namespace {

std::string version_text(int version) { return ir::cat(version / 1000, ".", version % 1000 / 10); }

/// Within a major version, any driver loads a cubin from any toolkit.
void check_driver_suits_compiler() {
  int version = 0;
  driver().version(&version);
  const int needed = compiler_version() / 1000 * 1000;
  if (version < needed) {
    ir::fail("the NVIDIA driver is too old: it supports CUDA ", version_text(version),
             ", and NVRTC is from CUDA ", version_text(compiler_version()),
             ".\n  Install a driver for CUDA ", version_text(needed), " or later.");
  }
}

int attribute(CuDevice device, int which) {
  int value = 0;
  driver().device_attribute(&value, which, device);
  return value;
}

}  // namespace

int card_count() {
  int count = 0;
  if (const Status status = driver().init.attempt(0); status != Driver::kNoDevice) {
    driver().init.check(status);
    driver().device_count(&count);
  }
  if (count == 0) {
    ir::fail("the NVIDIA driver finds no GPU.\n",
             "  Check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the CPU.");
  }
  check_driver_suits_compiler();
  return count;
}

Card find_card(int index) {
  if (const int count = card_count(); index < 0 || index >= count) {
    ir::fail("there is no cuda:", index, ": the last GPU is cuda:", count - 1,
             ".\n  devices() lists them.");
  }
  CuDevice handle = 0;
  driver().device(&handle, index);
  std::array<char, 256> name{};
  driver().device_name(name.data(), name.size() - 1, handle);
  std::size_t bytes = 0;
  driver().device_memory(&bytes, handle);
  const int architecture = 10 * attribute(handle, Driver::kCapabilityMajor) +
                           attribute(handle, Driver::kCapabilityMinor);
  return {handle, name.data(), architecture, static_cast<std::int64_t>(bytes),
          attribute(handle, Driver::kKernelTimeout) != 0};
}

}  // namespace weft::backends::cuda
