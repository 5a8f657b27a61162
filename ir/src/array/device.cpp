#include "ir/src/array/device.h"

#include <weft/transfer.h>

#include <charconv>
#include <ostream>
#include <utility>

#include "ir/src/array/open_trace.h"
#include "ir/src/array/placement.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft {
namespace {

thread_local Device scoped_device;

}  // namespace

Device Device::parse(std::string_view text, Location where) {
  const ir::OpScope scope("Device::parse", where);
  if (text == "cpu") return cpu();
  if (text == "cuda") return cuda();
  constexpr std::string_view kPrefix = "cuda:";
  if (text.starts_with(kPrefix)) {
    int index = -1;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data() + kPrefix.size(), end, index).ptr == end && index >= 0) {
      return cuda(index);
    }
  }
  ir::fail("\"", text, "\" is not a device.\n  Write cpu, cuda, or cuda:N for GPU number N.");
}

std::string to_string(Device device) {
  return device.is_cuda() ? ir::cat("cuda:", device.index()) : "cpu";
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }

DeviceScope::DeviceScope(Device device, Location where) {
  const ir::OpScope scope("DeviceScope", where);
  ir::accelerator_for(device);  // throws if it is not there
  saved_ = std::exchange(scoped_device, device);
}

DeviceScope::~DeviceScope() { scoped_device = saved_; }

Device default_device() { return scoped_device; }

void synchronize(Device device, Location where) {
  const ir::OpScope scope("synchronize", where);
  if (ir::Accelerator* accelerator = ir::accelerator_for(device)) accelerator->synchronize();
}

Device Array::device(Location where) const {
  const ir::OpScope scope("device", where);
  if (!ir::is_concrete(*this)) {
    ir::fail("this ", type(), " is being traced, and a trace can run on any device.\n",
             "  Ask an argument before the call, or a result after it.");
  }
  ir::check_has_data(*this);
  const ir::Accelerator* accelerator = ir::accelerator_of(*this);
  return accelerator != nullptr ? accelerator->device() : Device::cpu();
}

Array detail::move_array(const Array& x, Device device, Location where) {
  const ir::OpScope scope("to_device", where);
  if (!ir::is_concrete(x) && ir::is_tracing()) {
    ir::fail("this ", x.type(), " is being traced, and a program runs on one device.\n",
             "  Move the arguments before the call, or the results after it.");
  }
  return ir::moved_to(ir::accelerator_for(device), x);
}

void detail::wait_for(const Leaves& leaves, Location where) {
  const ir::OpScope scope("block_until_ready", where);
  std::vector<ir::Accelerator*> finished{nullptr};
  for (ir::Accelerator* accelerator : ir::each(leaves, ir::accelerator_of)) {
    if (ir::contains(finished, accelerator)) continue;
    accelerator->synchronize();
    finished.push_back(accelerator);
  }
}

}  // namespace weft
