// Messages between the GPUs of several ranks, through NCCL.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "backends/src/cuda/context.h"
#include "backends/src/plan/routines.h"

namespace weft::backends::cuda {

/// One card's communicators, and a stream for them, so that messages overlap kernels. Like the
/// context, they are never released. Every use needs Context::Exclusive.
class Messages {
 public:
  explicit Messages(CuStream kernels);

  /// Queues it. A transport's first message waits for its other ranks.
  void enqueue(const Exchange& exchange, const std::byte* from, std::byte* to);

 private:
  struct Destroy {
    void operator()(CuEvent event) const;
  };
  using Event = std::unique_ptr<OpaqueEvent, Destroy>;

  struct Channel {
    NcclComm communicator = nullptr;
    std::deque<Event> arrivals;  // of the messages that no kernel waits for yet
  };

  static Event record(CuStream stream);

  CuStream kernels_, own_ = nullptr;
  std::map<int, Channel> channels_;  // by transport
};

}  // namespace weft::backends::cuda
