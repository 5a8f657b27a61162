#include "backends/src/cpu/recorder.h"

#include <algorithm>

namespace weft::backends::cpu {
namespace {

using Clock = std::chrono::steady_clock;

/// Keeps a trace to a few megabytes, unless the plan has more probes than this.
constexpr std::int64_t kMaxSpans = 50'000;

std::int64_t now() {
#ifdef __x86_64__
  return static_cast<std::int64_t>(__builtin_ia32_rdtsc());
#else
  return Clock::now().time_since_epoch().count();
#endif
}

}  // namespace

Recorder::Recorder(int probes, int workers)
    : made_at_(Clock::now()), made_at_tick_(now()), tracks_(workers) {
  probes = std::max(probes, 1);  // for measure_bias
  spans_per_probe_ = std::max<std::int64_t>(kMaxSpans / probes / workers, 1);
  for (Track& track : tracks_) {
    track.totals.resize(probes);
    track.spans.reserve(spans_per_probe_ * probes);
  }
  bias_ = measure_bias();
}

std::int64_t Recorder::measure_bias() {
  constexpr int kRounds = 8;
  constexpr int kSpans = 64;
  std::int64_t least = INT64_MAX;
  for (int round = 0; round < kRounds; ++round) {
    start();
    for (int i = 0; i < kSpans; ++i) {
      enter(0, 0);
      leave(0);
    }
    least = std::min(least, tracks_[0].totals[0].ticks / kSpans);
  }
  return least;
}

void Recorder::start() {
  for (Track& track : tracks_) {
    std::ranges::fill(track.totals, Total{});
    track.spans.clear();
    track.open_probe = -1;
  }
  started_at_ = now();
}

void Recorder::stop() {
  run_ticks_ = now() - started_at_;
  // Over this object's whole life, which takes in a compilation and so is long enough to be exact.
  const std::chrono::duration<double> life = Clock::now() - made_at_;
  tick_seconds_ = life.count() / static_cast<double>(now() - made_at_tick_);
}

void Recorder::enter(int probe, int worker) {
  tracks_[worker].open_probe = probe;
  tracks_[worker].opened_at = now();
}

void Recorder::leave(int worker) {
  Track& track = tracks_[worker];
  const std::int64_t ticks = std::max<std::int64_t>(now() - track.opened_at - bias_, 0);
  Total& total = track.totals[track.open_probe];
  total.ticks += ticks;
  if (total.count++ < spans_per_probe_) {
    track.spans.push_back({track.open_probe, track.opened_at - started_at_, ticks});
  }
  track.open_probe = -1;
}

}  // namespace weft::backends::cpu
