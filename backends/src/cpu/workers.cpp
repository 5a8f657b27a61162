// oneTBB's pool is the process's, and the host may be using it too.
//
// ThreadSanitizer cannot see inside libtbb, so it would take each hand-over of work for a race.
// This file is therefore never instrumented, and states the two orderings that a dispatch gives. It
// does so in every build: a host that is checked against the ordinary library needs them as well,
// for its own kernels.
#include "backends/src/cpu/workers.h"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/partitioner.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "backends/src/cpu/headroom.h"
#include "backends/src/machine/executable.h"
#include "ir/src/core/diagnostics.h"

// Null unless ThreadSanitizer's runtime is in the process.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_release(void* address);
// NOLINTEND(readability-identifier-naming)

namespace weft::backends::cpu {
namespace {

/// What a thread did before `signal` happens before what another does after a later `observe`.
class Ordering {
 public:
  void signal() {
    if (__tsan_release != nullptr) __tsan_release(this);
  }
  void observe() {
    if (__tsan_acquire != nullptr) __tsan_acquire(this);
  }
};

/// A child of fork has none of the pool's threads, and its locks as those threads left them.
bool pool_is_lost() {
  static bool forked = false;
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { forked = true; });
  return forked;
}

/// For oneTBB's own tables, which it allocates on its workers.
constexpr std::int64_t kPoolBytes = 32 << 20;

/// Whether the process's limits on memory and threads have been seen to allow a pool of this size.
/// oneTBB's workers start each other, and one that fails to ends the process.
bool pool_can_start(int threads) {
  static std::atomic<int> proven = 1;
  if (threads <= proven) return true;
  std::mutex gate;
  std::vector<std::jthread> trial;
  const std::lock_guard closed(gate);
  try {
    for (int i = proven; i < std::min(threads, tbb::info::default_concurrency()); ++i) {
      trial.emplace_back([&] { const std::lock_guard passed(gate); });
    }
  } catch (const std::exception&) {
    return false;
  }
  if (!can_map(kPoolBytes)) return false;
  proven = threads;
  return true;
}

/// Work wakes every thread that its arena has room for, however little of it there is.
/// An arena costs nothing until it is used. These are never destroyed, for the sake of exit.
tbb::task_arena& arena_of(int threads) {
  static auto& arenas = *[] {
    auto* all = new std::vector<tbb::task_arena>;
    all->reserve(kMaxThreads);
    for (int size = 1; size <= kMaxThreads; ++size) all->emplace_back(size);
    return all;
  }();
  return arenas[threads - 1];
}

void dispatch(std::int64_t workers, absl::FunctionRef<void(std::int64_t)> work) {
  // While it waits, this thread must not take up the host's tasks: they would find its open traces,
  // or a lock that it holds.
  tbb::this_task_arena::isolate([&] {
    // Isolated too, so that cancelling a host's algorithm cannot leave results half written.
    tbb::task_group_context context(tbb::task_group_context::isolated,
                                    tbb::task_group_context::fp_settings);
    tbb::parallel_for(std::int64_t{0}, workers, work, tbb::static_partitioner(), context);
  });
}

}  // namespace

void on_workers(std::int64_t workers, int threads, absl::FunctionRef<void(std::int64_t)> work) {
  if (workers == 1 || pool_is_lost() || !pool_can_start(threads)) {
    for (std::int64_t worker = 0; worker < workers; ++worker) work(worker);
    return;
  }
  Ordering started, finished;
  std::atomic_flag threw;
  std::exception_ptr exception;  // the first one
  const auto share = [&](std::int64_t worker) {
    started.observe();
    try {
      work(worker);
    } catch (...) {
      if (!threw.test_and_set()) exception = std::current_exception();
    }
    finished.signal();
  };

  started.signal();
  try {
    if (threads < tbb::this_task_arena::max_concurrency()) {
      arena_of(threads).execute([&] { dispatch(workers, share); });
    } else {
      dispatch(workers, share);
    }
  } catch (const std::exception& error) {
    ir::fail("cannot start a worker thread: ", error.what(),
             ".\n  Raise the limits on memory and threads, or call set_thread_count(1).");
  }
  finished.observe();
  if (exception) std::rethrow_exception(exception);
}

}  // namespace weft::backends::cpu
