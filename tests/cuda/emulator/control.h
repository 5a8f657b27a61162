// What a test may ask of the emulator, beyond NVIDIA's API.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace weft::emulator {

/// What the host has asked of all the devices.
struct Counts {
  std::int64_t kernels = 0;  ///< Also those in a graph, each time that it is launched.
  std::int64_t gemms = 0;    ///< Likewise.
  std::int64_t graph_launches = 0;
  std::int64_t modules = 0;
  std::int64_t allocations = 0;
  std::int64_t synchronizations = 0;
};

struct Installation {
  int driver_version = 13000;
  bool has_devices = true;
};

class Control {
 public:
  virtual ~Control() = default;

  virtual Counts counts() = 0;
  /// Work that has been queued, and not yet waited for.
  virtual std::int64_t pending() = 0;
  /// Over all the devices.
  virtual std::size_t bytes_in_use() = 0;
  /// Of each device. Returns what it was.
  virtual std::size_t set_memory_bytes(std::size_t bytes) = 0;
  /// How much memory must be free for a kernel or a product to be queued, as for its stacks or
  /// code.
  virtual void set_launch_bytes(std::size_t bytes) = 0;
  /// 80 for sm_80. The library asks once, so this must come before it finds its devices.
  virtual void set_architecture(int architecture) = 0;
  /// Changes what the driver says of itself, and nothing else. Returns what it said before.
  virtual Installation set_installation(Installation installation) = 0;
  /// Returns why a kernel faulted, or "". As on a GPU, a fault fails every later call; unlike a
  /// GPU, the device works again after this.
  virtual std::string recover() = 0;
};

/// The emulated driver exports this as `weft_emulator_control`.
using GetControl = Control* (*)();

}  // namespace weft::emulator
