#include "backends/src/plan/overlap_messages.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "backends/src/plan/footprint.h"
#include "backends/src/plan/routines.h"
#include "backends/src/plan/steps.h"
#include "ir/src/core/lists.h"

namespace weft::backends {
namespace {

/// A message that is under way.
struct Open {
  Exchange exchange;
  Address from, to;
  Location where;
  int start = -1;  // its place in the block, unless it is inside a loop there

  Step step(Exchange::Phase phase) const {
    Exchange part = exchange;
    part.phase = phase;
    return {part.call(from, to), where};
  }
};

std::int64_t stride_at(const Address& address, int depth) {
  return depth < ir::count(address.strides) ? address.strides[depth] : 0;
}

/// Whether it works in place on this trip's row of an array, of which no trip touches another's.
bool keeps_to_its_row(const Open& open, const Block& body, int depth) {
  const std::int64_t stride = stride_at(open.to, depth);
  bool keeps = open.from == open.to && std::abs(stride) >= open.exchange.operand.bytes();
  for_each_step(body, [&](const Step& step) {
    for (const Address& address : addresses_of(step)) {
      if (address.buffer != open.to.buffer) continue;
      const std::int64_t inside = address.offset - open.to.offset;
      keeps &= stride_at(address, depth) == stride && inside >= 0 && inside < std::abs(stride);
    }
  });
  return keeps;
}

class Overlapper {
 public:
  explicit Overlapper(int depth) : depth_(depth) {}

  /// Returns the messages that a loop's body leaves under way.
  std::vector<Open> run(Block& block, bool is_loop_body) {
    for (Step& step : std::exchange(block, {})) add(std::move(step));
    std::vector<Open> left;
    if (is_loop_body) {
      for (const Open& open : open_) {
        if (keeps_to_its_row(open, steps_, depth_ - 1)) left.push_back(open);
      }
    }
    finish([&](const Open& open) {
      return !is_loop_body || !keeps_to_its_row(open, steps_, depth_ - 1);
    });
    block = std::move(steps_);
    return left;
  }

 private:
  void add(Step step) {
    if (!open_.empty()) {
      const Footprint own(step);
      finish([&](const Open& open) {
        return own.conflicts_with(Footprint(open.step(Exchange::Phase::kWait)));
      });
    }
    if (const LibraryCall* call = Exchange::in(step)) {
      const Open open{Exchange::of(*call), call->reads[0], call->writes[0], step.where,
                      ir::count(steps_)};
      for (Open& earlier : open_) earlier.exchange.spared += same_ranks(earlier, open) ? 1 : 0;
      open_.push_back(open);
      return steps_.push_back(open.step(Exchange::Phase::kStart));
    }
    const bool is_loop = std::holds_alternative<Loop>(step.action);
    for (Block* inner : blocks_of(step)) {
      for (Open& open : Overlapper(depth_ + (is_loop ? 1 : 0)).run(*inner, is_loop)) {
        open.to.strides.resize(depth_);
        open_.push_back({open.exchange, open.to, open.to, open.where});
      }
    }
    last_work_ = ir::count(steps_);
    steps_.push_back(std::move(step));
  }

  static bool same_ranks(const Open& a, const Open& b) {
    return a.exchange.collective.axis.ranks == b.exchange.collective.axis.ranks;
  }

  /// One with no work after its start is sent whole, which spares a hand-over between threads.
  void finish(absl::FunctionRef<bool(const Open&)> is_due) {
    std::erase_if(open_, [&](const Open& open) {
      if (!is_due(open)) return false;
      if (open.start > last_work_) {
        steps_[open.start] = open.step(Exchange::Phase::kWhole);
      } else {
        steps_.push_back(open.step(Exchange::Phase::kWait));
      }
      return true;
    });
  }

  int depth_;
  Block steps_;
  std::vector<Open> open_;
  int last_work_ = -1;
};

}  // namespace

void overlap_messages(Plan& plan) { Overlapper(0).run(plan.main, false); }

}  // namespace weft::backends
