#include "block.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <numeric>
#include <string>
#include <utility>

#include "refusal.h"
#include "reservation.h"

namespace weft::emulator {
namespace {

using boost::context::fiber;
using boost::context::stack_context;

/// Room for the emulator's own frames too, and odd in cache lines so that the tops of the
/// stacks do not compete for one set of the cache.
constexpr std::size_t kStackBytes = kMaxLocalBytes + (128 << 10) + 9 * 64;

class StackPool {
 public:
  StackPool() {
    madvise(memory_.data(), kMaxThreadsPerBlock * kStackBytes, MADV_NOHUGEPAGE);
    for (int i = kMaxThreadsPerBlock; i > 0; --i) tops_.push_back(memory_.data() + i * kStackBytes);
  }

  void* take() {
    void* top = tops_.back();
    tops_.pop_back();
    return top;
  }
  void give_back(void* top) { tops_.push_back(top); }
  bool contains(std::uintptr_t address) const { return memory_.contains(address); }

 private:
  Reservation memory_{kMaxThreadsPerBlock * kStackBytes};
  std::vector<void*> tops_;
};

/// Never destroyed: a program's static objects may wait for the device as it exits.
StackPool& stacks() {
  static auto& pool = *new StackPool;
  return pool;
}

struct PooledStack {
  static stack_context allocate() {
    stack_context stack;
    stack.size = kStackBytes;
    stack.sp = stacks().take();
    return stack;
  }
  static void deallocate(const stack_context& stack) { stacks().give_back(stack.sp); }
};

[[noreturn]] void fail(const std::string& why) { throw Refusal(Status::kLaunchFailed, why); }

}  // namespace

Block::Block(int threads, Random& random, std::function<void()> on_barrier)
    : random_(random),
      on_barrier_(std::move(on_barrier)),
      threads_(threads),
      shuffling_((threads + kWarpSize - 1) / kWarpSize) {}

bool Block::is_on_a_stack(std::uintptr_t address) { return stacks().contains(address); }

void Block::run(const std::function<void()>& kernel) {
  const int count = static_cast<int>(threads_.size());
  for (;;) {
    ready_.resize(count);
    std::iota(ready_.begin(), ready_.end(), 0);
    std::ranges::shuffle(ready_, random_);
    while (!ready_.empty()) resume(kernel);
    if (at_barrier_ < count) break;
    at_barrier_ = 0;
    flag_was_raised_ = std::exchange(flag_raised_, false);
    on_barrier_();
  }
  check_none_waits();
}

void Block::resume(const std::function<void()>& kernel) {
  running_ = ready_.back();
  ready_.pop_back();
  fiber next = std::move(threads_[running_].waiting);
  if (!next) {
    next = fiber(std::allocator_arg, PooledStack(), [&](fiber&& scheduler) {
      scheduler_ = std::move(scheduler);
      work(kernel);
      return std::move(scheduler_);
    });
  }
  next = std::move(next).resume();
  if (fault_) std::rethrow_exception(fault_);
  threads_[running_].waiting = std::move(next);
}

void Block::work(const std::function<void()>& kernel) {
  try {
    kernel();
    while (!ready_.empty() && !threads_[ready_.back()].waiting) {
      running_ = ready_.back();
      ready_.pop_back();
      kernel();
    }
  } catch (const Refusal&) {
    fault_ = std::current_exception();
  }
}

void Block::wait() { scheduler_ = std::move(scheduler_).resume(); }

bool Block::barrier(Site site, bool flag) {
  flag_raised_ |= flag;
  if (at_barrier_++ == 0) barrier_ = site;
  if (site.id != barrier_.id) {
    fail("a divergent barrier: it reaches the one in line " + std::to_string(site.line) +
         " while others wait in line " + std::to_string(barrier_.line));
  }
  wait();
  return flag_was_raised_;
}

std::uint64_t Block::shuffle(std::uint32_t mask, std::uint64_t value, int source) {
  const std::uint32_t lane = 1U << (running_ % kWarpSize);
  if ((mask & lane) == 0 || source < 0 || source >= kWarpSize || (mask >> source & 1) == 0) {
    fail("a shuffle from or to a lane that is not in its mask");
  }
  struct Parcel {
    std::uint64_t sent, received;
    int source;
  } own{value, 0, source};
  meet(mask, &own, [&](std::span<const Thread> warp) {
    for (std::uint32_t lanes = mask; lanes != 0; lanes &= lanes - 1) {
      auto* parcel = static_cast<Parcel*>(warp[std::countr_zero(lanes)].brought);
      parcel->received = static_cast<Parcel*>(warp[parcel->source].brought)->sent;
    }
  });
  return own.received;
}

void Block::meet(std::uint32_t mask, void* own,
                 const std::function<void(std::span<const Thread>)>& work) {
  const int warp = running_ / kWarpSize, first = warp * kWarpSize;
  threads_[running_].brought = own;
  threads_[running_].mask = mask;
  shuffling_[warp] |= 1U << (running_ % kWarpSize);
  if ((shuffling_[warp] & mask) == mask) {
    for (std::uint32_t lanes = mask; lanes != 0; lanes &= lanes - 1) {
      const int index = first + std::countr_zero(lanes);
      if (threads_[index].mask != mask) fail("the lanes of a shuffle disagree on its mask");
      ready_.push_back(index);
    }
    work(std::span(threads_).subspan(first));
    shuffling_[warp] &= ~mask;
    std::shuffle(ready_.end() - std::popcount(mask), ready_.end(), random_);
  }
  wait();
}

void Block::check_none_waits() const {
  if (std::ranges::any_of(shuffling_, [](std::uint32_t lanes) { return lanes != 0; })) {
    fail("a divergent shuffle: some lanes in its mask never reach it");
  }
  if (at_barrier_ > 0) {
    fail("a divergent barrier: only " + std::to_string(at_barrier_) + " of " +
         std::to_string(threads_.size()) + " threads reach the one in line " +
         std::to_string(barrier_.line));
  }
}

}  // namespace weft::emulator
