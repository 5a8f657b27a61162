#include "ir/src/array/transports.h"

#include <map>
#include <mutex>
#include <utility>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft {
namespace {

struct Transports {
  std::mutex mutex;
  std::map<int, std::shared_ptr<detail::Transport>> by_number;
};

/// Never destroyed, as MPI is finalised during exit.
Transports& transports() {
  static Transports& all = *new Transports;
  return all;
}

}  // namespace

void detail::add_transport(std::shared_ptr<Transport> transport) {
  const std::lock_guard lock(transports().mutex);
  const int number = transport->number;
  transports().by_number[number] = std::move(transport);
}

void detail::remove_transport(int number) {
  const std::lock_guard lock(transports().mutex);
  transports().by_number.erase(number);
}

std::shared_ptr<detail::Transport> ir::find_transport(int number) {
  const std::lock_guard lock(transports().mutex);
  const auto found = transports().by_number.find(number);
  if (found != transports().by_number.end()) return found->second;
  fail("the communicator of these ranks has been freed, or MPI has been finalised.\n",
       "  Keep it for as long as you call functions on them.");
}

detail::Message ir::message_for(const CollectiveAttrs& attrs, const Type& operand) {
  using Kind = detail::Message::Kind;
  const Type row = attrs.takes_rows() ? unstacked(operand) : operand;
  switch (attrs.kind) {
    using enum CollectiveAttrs::Kind;
    case kSum: return {Kind::kSum, row.dtype, row.size()};
    case kMax: return {Kind::kMax, row.dtype, row.size()};
    case kMin: return {Kind::kMin, row.dtype, row.size()};
    case kScatter: return {Kind::kScatter, row.dtype, row.size()};
    case kGather: return {Kind::kGather, u8, row.bytes()};
    case kAllToAll: return {Kind::kAllToAll, u8, row.bytes()};
    case kPermute: {
      const int rank = find_transport(attrs.axis.ranks)->rank;
      return {.kind = Kind::kPermute,
              .count = row.bytes(),
              .source = attrs.sources[rank],
              .target = position(attrs.sources, rank)};
    }
    case kIndex: break;
  }
  unreachable("a rank's index is no message");
}

}  // namespace weft
