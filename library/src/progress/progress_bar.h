// The text of a progress bar, apart from the clock and the stream.
#pragma once

#include <weft/progress.h>

#include <cstdint>
#include <string>

namespace weft::library {

/// Follows one run of a loop after another.
class ProgressBar {
 public:
  ProgressBar(std::string label, bool on_terminal);

  /// What to write for a report that arrives at this time; often nothing.
  std::string update(const ProgressReport& report, double seconds);

 private:
  struct Sample {
    std::int64_t steps = 0;
    double seconds = 0;
  };

  bool is_due(const ProgressReport& report, double seconds) const;
  std::string timing(const ProgressReport& report, double seconds) const;

  std::string label_;
  bool on_terminal_;
  std::int64_t last_steps_ = 0;  // 0 between runs
  Sample first_, shown_;         // of this run
};

}  // namespace weft::library
