#include "library/src/progress/progress_bar.h"

#include <unistd.h>

#include <chrono>
#include <cmath>
#include <iostream>
#include <mutex>
#include <utility>

#include "ir/src/core/diagnostics.h"

namespace weft {
namespace library {

using ir::cat;

namespace {

constexpr int kBarWidth = 30;
constexpr double kRedrawSeconds = 0.1;
/// In a log, a loop has a line for each tenth; or with no total, for each half minute.
constexpr int kLogLines = 10;
constexpr double kLogSeconds = 30;

/// How many whole parts are done, if the loop is cut into `parts`.
int parts_done(std::int64_t steps, std::int64_t total, int parts) {
  return static_cast<int>(static_cast<double>(steps) * parts / static_cast<double>(total));
}

/// As 4:07, or 1:04:07.
std::string clock_time(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  const auto two_digits = [](std::int64_t n) { return cat(n < 10 ? ":0" : ":", n); };
  if (whole < 3600) return cat(whole / 60, two_digits(whole % 60));
  return cat(whole / 3600, two_digits(whole / 60 % 60), two_digits(whole % 60));
}

std::string amount(const ProgressReport& report, bool with_bar) {
  if (!report.total) return cat(report.steps_done, " steps");
  const int filled = parts_done(report.steps_done, *report.total, kBarWidth);
  const std::string bar =
      cat("[", std::string(filled, '#'), std::string(kBarWidth - filled, '.'), "] ");
  return cat(with_bar ? bar : "", parts_done(report.steps_done, *report.total, 100), "% ",
             report.steps_done, "/", *report.total);
}

}  // namespace

ProgressBar::ProgressBar(std::string label, bool on_terminal)
    : label_(label.empty() ? "" : std::move(label) + ": "), on_terminal_(on_terminal) {}

std::string ProgressBar::update(const ProgressReport& report, double seconds) {
  const bool starts = last_steps_ == 0 || report.steps_done <= last_steps_;
  last_steps_ = report.finished ? 0 : report.steps_done;
  if (starts) first_ = {report.steps_done, seconds};
  if (!starts && !report.finished && !is_due(report, seconds)) return "";
  shown_ = {report.steps_done, seconds};
  const std::string line = label_ + amount(report, on_terminal_) + timing(report, seconds);
  if (!on_terminal_) return line + "\n";
  constexpr const char* kEraseRest = "\x1b[K";
  return cat("\r", line, kEraseRest, report.finished ? "\n" : "");
}

bool ProgressBar::is_due(const ProgressReport& report, double seconds) const {
  if (on_terminal_ || !report.total) {
    return seconds - shown_.seconds >= (on_terminal_ ? kRedrawSeconds : kLogSeconds);
  }
  return parts_done(report.steps_done, *report.total, kLogLines) >
         parts_done(shown_.steps, *report.total, kLogLines);
}

// The clock starts at the first report, so that compiling does not count.
std::string ProgressBar::timing(const ProgressReport& report, double seconds) const {
  if (seconds <= first_.seconds) return "";
  const double rate =
      static_cast<double>(report.steps_done - first_.steps) / (seconds - first_.seconds);
  const std::string speed = cat(
      ", ", rate < 100 ? cat(std::round(rate * 100) / 100) : cat(std::llround(rate)), " steps/s");
  if (report.finished || !report.total) {
    return cat(speed, ", ", clock_time(static_cast<double>(report.steps_done) / rate));
  }
  return cat(speed, ", ", clock_time(static_cast<double>(*report.total - report.steps_done) / rate),
             " left");
}

}  // namespace library

Progress progress_bar(std::string label, std::int64_t every) {
  const auto bar =
      std::make_shared<library::ProgressBar>(std::move(label), isatty(STDERR_FILENO) != 0);
  const auto mutex = std::make_shared<std::mutex>();  // several threads may run one program
  return {every, [bar, mutex](const ProgressReport& report) {
            const std::chrono::duration<double> now =
                std::chrono::steady_clock::now().time_since_epoch();
            const std::lock_guard lock(*mutex);
            std::cerr << bar->update(report, now.count()) << std::flush;
            return true;
          }};
}

}  // namespace weft
