// The timers behind a plan's probes.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

namespace weft::backends::cpu {

/// Times one run at a time. Each worker writes only its own track, so none waits for another.
class Recorder {
 public:
  /// Times are in ticks of the processor's cycle counter, or of the steady clock without one.
  struct Total {
    std::int64_t count = 0;
    std::int64_t ticks = 0;
  };

  struct Span {
    int probe = 0;
    std::int64_t start = 0;  // from that of the run
    std::int64_t ticks = 0;
  };

  struct alignas(64) Track {
    std::vector<Total> totals;  // for each probe
    std::vector<Span> spans;    // the first few of each probe
    int open_probe = -1;
    std::int64_t opened_at = 0;
  };

  Recorder(int probes, int workers);

  /// Forgets the previous run.
  void start();
  void stop();

  /// On one worker these alternate. They neither allocate nor throw.
  void enter(int probe, int worker);
  void leave(int worker);
  /// The probe that the worker has entered and not left, or -1.
  int open_probe(int worker) const { return tracks_[worker].open_probe; }

  const std::vector<Track>& tracks() const { return tracks_; }
  double seconds(std::int64_t ticks) const { return static_cast<double>(ticks) * tick_seconds_; }
  double run_seconds() const { return seconds(run_ticks_); }

 private:
  /// The ticks that the timer itself adds to a span.
  std::int64_t measure_bias();

  std::chrono::steady_clock::time_point made_at_;
  std::int64_t made_at_tick_;
  std::vector<Track> tracks_;
  std::int64_t spans_per_probe_;  // on each track
  std::int64_t bias_ = 0;
  std::int64_t started_at_ = 0;
  std::int64_t run_ticks_ = 0;
  double tick_seconds_ = 0;
};

}  // namespace weft::backends::cpu
