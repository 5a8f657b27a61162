// The parts of <weft/device.h> that need a back end.
#include <weft/device.h>

#include "backends/src/cuda/cards.h"
#include "ir/src/core/diagnostics.h"

namespace weft {

std::string Device::name(Location where) const {
  const ir::OpScope scope("Device::name", where);
  return is_cuda() ? backends::cuda::find_card(index()).name : "CPU";
}

std::vector<Device> devices() {
  int count = 0;
  try {
    count = backends::cuda::card_count();
  } catch (const Error&) {
    return {Device::cpu()};  // whoever asks for a GPU by name is told the reason
  }
  std::vector<Device> found{Device::cpu()};
  for (int index = 0; index < count; ++index) found.push_back(Device::cuda(index));
  return found;
}

}  // namespace weft
