#include "backends/src/cpu/runtime.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backends/src/cpu/recorder.h"
#include "backends/src/cpu/workers.h"

namespace weft::backends::cpu {
namespace {

/// Keeps the exception in flight for the run's caller.
Status keep_exception(Run& run) {
  if (!run.threw.test_and_set()) run.exception = std::current_exception();
  return kThrew;
}

/// Each worker has a contiguous share, so that successive launches find their data in the same
/// core's cache. One that finishes early takes pieces of the others' shares.
class SharedRange {
 public:
  SharedRange(Region region, void* frame, std::int64_t count, std::int64_t workers)
      : region_(region),
        frame_(frame),
        piece_(std::max<std::int64_t>(count / (workers * kPiecesPerShare), 1)),
        shares_(workers) {
    for (std::int64_t i = 0; i < workers; ++i) {
      shares_[i].next.store(count * i / workers, std::memory_order_relaxed);
      shares_[i].end = count * (i + 1) / workers;
    }
  }

  void work(std::int64_t share, std::int64_t worker) {
    for (std::size_t i = 0; i < shares_.size(); ++i) {
      drain(shares_[(share + i) % shares_.size()], worker);
    }
  }

  Status status() const { return status_; }

 private:
  static constexpr std::int64_t kPiecesPerShare = 8;
  static constexpr std::size_t kSharesOnStack = 32;

  struct alignas(64) Share {
    std::atomic<std::int64_t> next;
    std::int64_t end = 0;
  };

  void drain(Share& share, std::int64_t worker) {
    while (status_ == kSuccess && share.next < share.end) {
      const std::int64_t begin = share.next.fetch_add(piece_);
      if (begin >= share.end) return;
      const Status status = region_(frame_, begin, std::min(begin + piece_, share.end), worker);
      if (status != kSuccess) status_ = status;
    }
  }

  Region region_;
  void* frame_;
  std::int64_t piece_;
  absl::InlinedVector<Share, kSharesOnStack> shares_;
  std::atomic<Status> status_ = kSuccess;
};

/// Naming the signature picks among the standard library's overloads.
template <class Signature>
Symbol symbol(const char* name, Signature* function) {
  return {name, reinterpret_cast<std::uintptr_t>(function)};
}

}  // namespace

Status parallel_for(Run* run, Region region, void* frame, std::int64_t count, std::int64_t workers,
                    std::int64_t caller, std::int64_t crowd) noexcept {
  try {
    workers = std::clamp<std::int64_t>(run->threads / crowd, 1, workers);  // the caller's share
    SharedRange range(region, frame, count, workers);
    const int probe =
        run->recorder != nullptr ? run->recorder->open_probe(static_cast<int>(caller)) : -1;
    on_workers(workers, run->threads, [&](std::int64_t share) {
      const std::int64_t worker = caller + crowd * share;
      const bool helps_timed_step = probe >= 0 && share > 0;
      if (helps_timed_step) enter_probe(run, probe, worker);
      range.work(share, worker);
      if (helps_timed_step) leave_probe(run, worker);
    });
    return range.status();
  } catch (...) {
    return keep_exception(*run);
  }
}

Status call_host(Run* run, std::int64_t function, std::byte* const* arguments,
                 std::int64_t count) noexcept {
  try {
    run->host_functions[function]({arguments, static_cast<std::size_t>(count)});
    return kSuccess;
  } catch (...) {
    return keep_exception(*run);
  }
}

void enter_probe(Run* run, std::int64_t probe, std::int64_t worker) noexcept {
  run->recorder->enter(static_cast<int>(probe), static_cast<int>(worker));
}

void leave_probe(Run* run, std::int64_t worker) noexcept {
  run->recorder->leave(static_cast<int>(worker));
}

std::vector<Symbol> runtime_symbols() {
  return {
      symbol(kParallelForSymbol, parallel_for),
      symbol(kCallHostSymbol, call_host),
      symbol(kCallLibmSymbol, call_libm),
      symbol(kEnterProbeSymbol, enter_probe),
      symbol(kLeaveProbeSymbol, leave_probe),
      // What LLVM itself calls, for operations that the instruction set lacks.
      symbol("memcpy", std::memcpy),
      symbol("memmove", std::memmove),
      symbol("memset", std::memset),
      symbol<float(float)>("floorf", std::floor),
      symbol<float(float)>("ceilf", std::ceil),
      symbol<float(float)>("rintf", std::rint),
      symbol<double(double)>("floor", std::floor),
      symbol<double(double)>("ceil", std::ceil),
      symbol<double(double)>("rint", std::rint),
      // And what standalone_runtime.ll does.
      symbol<double(double)>("sin", std::sin),
      symbol<double(double)>("cos", std::cos),
      symbol<double(double)>("tan", std::tan),
      symbol<double(double, double)>("fmod", std::fmod),
  };
}

}  // namespace weft::backends::cpu
