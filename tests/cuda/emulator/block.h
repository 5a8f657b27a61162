// The threads of one block, as fibers on the calling thread.
//
// A thread runs until it ends or must wait, so a shuffled order is as unkind as a GPU can be: each
// thread sees all or none of what another does between two barriers. A fiber whose thread ends
// takes the next one that has not started, so a kernel that never waits switches stacks only once
// a block.
#pragma once

#include <array>
#include <boost/context/fiber.hpp>
#include <cstdint>
#include <exception>
#include <functional>
#include <random>
#include <span>
#include <vector>

#include "device_limits.h"

namespace weft::emulator {

using Random = std::mt19937_64;

/// A call in a kernel's source.
struct Site {
  int id = 0;
  int line = 0;
};

class Block {
 public:
  /// `on_barrier` is called whenever all the threads have met.
  Block(int threads, Random& random, std::function<void()> on_barrier);

  /// Calls `kernel` once for each thread. What one throws stops them all.
  void run(const std::function<void()>& kernel);
  /// The thread that is running, or ran last.
  int thread() const { return running_; }

  // For the running thread to call.
  /// Returns whether any thread passed `flag`.
  bool barrier(Site site, bool flag = false);

  /// Waits for the lanes in `mask`, and returns what lane `source` passed.
  std::uint64_t shuffle(std::uint32_t mask, std::uint64_t value, int source);

  /// Waits for the whole warp. `work` is called once, with what each lane passed.
  template <class T>
  void together(T& own, const std::function<void(std::span<T* const>)>& work) {
    meet(~0U, &own, [&](std::span<const Thread> warp) {
      std::array<T*, kWarpSize> all{};
      for (int lane = 0; lane < kWarpSize; ++lane)
        all.at(lane) = static_cast<T*>(warp[lane].brought);
      work(all);
    });
  }

  static bool is_on_a_stack(std::uintptr_t address);

 private:
  struct Thread {
    boost::context::fiber waiting;
    void* brought = nullptr;  // to a meeting of its warp
    std::uint32_t mask = 0;
  };

  void resume(const std::function<void()>& kernel);
  void work(const std::function<void()>& kernel);
  void wait();
  void meet(std::uint32_t mask, void* own,
            const std::function<void(std::span<const Thread>)>& work);
  void check_none_waits() const;

  Random& random_;
  std::function<void()> on_barrier_;
  std::vector<Thread> threads_;
  std::vector<std::uint32_t> shuffling_;  // for each warp, the lanes that wait in a shuffle
  std::vector<int> ready_;                // the last runs first, so a warp may get far ahead
  int running_ = 0;
  int at_barrier_ = 0;
  Site barrier_;
  bool flag_raised_ = false, flag_was_raised_ = false;
  boost::context::fiber scheduler_;
  std::exception_ptr fault_;
};

}  // namespace weft::emulator
