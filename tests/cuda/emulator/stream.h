// A queue of work that runs as late as it may, so that a missing wait shows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <utility>

namespace weft::emulator {

struct Work {
  /// Throws a Refusal if the device faults.
  std::function<void()> run;
  std::int64_t kernels = 0;
  std::int64_t gemms = 0;
};

/// CUgraph and CUgraphExec. Only a chain is emulated, whose nodes do not move.
using Graph = std::deque<Work>;

class Stream {
 public:
  void submit(Work work) {
    queue_.push_back(std::move(work));
    ++submitted_;
  }
  /// Runs the oldest work until no more than `left` is queued. A fault discards the rest.
  void drain(std::size_t left = 0);
  std::size_t pending() const { return queue_.size(); }
  std::size_t submitted() const { return submitted_; }

 private:
  std::deque<Work> queue_;
  std::size_t submitted_ = 0;
};

/// CUevent: how much work a stream had been given when it was recorded.
struct Event {
  Stream* stream = nullptr;
  std::size_t position = 0;
};

}  // namespace weft::emulator
