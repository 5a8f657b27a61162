#include "backends/src/plan/footprint.h"

#include <algorithm>

#include "backends/src/plan/steps.h"

namespace weft::backends {

Footprint::Footprint(const Step& step) {
  for (const Address& address : addresses_of(step)) add(address.buffer, false);
  if (const auto* launch = std::get_if<Launch>(&step.action)) {
    for (const int k : launch->written) add(launch->arguments[k].buffer, true);
  } else if (const auto* call = std::get_if<LibraryCall>(&step.action)) {
    for (const Address& address : call->writes) add(address.buffer, true);
  } else if (const auto* host = std::get_if<HostCall>(&step.action)) {
    for (const Address& address : host->arguments) add(address.buffer, host->bytes_read.empty());
  }
  for (const Block* block : blocks_of(step)) {
    for (const Step& inner : *block) add(Footprint(inner));
  }
}

void Footprint::add(const Footprint& other) {
  for (const auto& [buffer, written] : other.buffers_) add(buffer, written);
}

bool Footprint::conflicts_with(const Footprint& other) const {
  return std::ranges::any_of(buffers_, [&](const auto& own) {
    return own.second ? other.touches(own.first) : other.writes(own.first);
  });
}

bool Footprint::conflicts_with(const Footprint& other,
                               absl::FunctionRef<bool(int, int)> overlap) const {
  return std::ranges::any_of(buffers_, [&](const auto& own) {
    return std::ranges::any_of(other.buffers_, [&](const auto& theirs) {
      return (own.second || theirs.second) && overlap(own.first, theirs.first);
    });
  });
}

}  // namespace weft::backends
