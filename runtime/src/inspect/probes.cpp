// A timer takes some tens of nanoseconds, and stops LLVM from merging the kernels on its two sides.
// That would change a loop with a tiny body beyond recognition, so such a loop is timed as a whole.
#include "runtime/src/inspect/probes.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <set>

#include "backends/src/machine/work.h"
#include "backends/src/plan/launch_note.h"
#include "backends/src/plan/plan_text.h"
#include "backends/src/plan/source_lines.h"
#include "backends/src/plan/steps.h"
#include "ir/src/core/diagnostics.h"

namespace weft::runtime {

using namespace backends;

namespace {

/// Operations plus bytes moved. With vectors, this many take about as long as two timers do.
constexpr double kMinWorkPerTrip = 2000;

/// Totals for one execution of a step.
struct Work {
  double operations = 0;
  double bytes = 0;
  bool is_exact = true;
  bool calls_host = false;
  bool is_one_probe = false;
};

Work work_of(const Step& step) {
  if (const auto* launch = std::get_if<Launch>(&step.action)) {
    const LaunchNote& note = *launch->note;
    return {.operations = static_cast<double>(note.work.operations),
            .bytes = static_cast<double>(note.work.bytes_read + note.work.bytes_written),
            .is_one_probe = true};
  }
  if (std::holds_alternative<HostCall>(step.action) ||
      std::holds_alternative<LibraryCall>(step.action)) {
    return {.calls_host = true, .is_one_probe = true};
  }
  const auto* loop = std::get_if<Loop>(&step.action);
  const bool is_branch = std::holds_alternative<Branch>(step.action);
  const double trips = loop != nullptr ? static_cast<double>(loop->trips)
                       : is_branch     ? 1
                                       : kAssumedWhileTrips;
  Work total{.is_exact = loop != nullptr};
  for (const Block* block : blocks_of(step)) {
    for (const Work& part : ir::each(*block, work_of)) {
      total.operations += trips * part.operations;
      total.bytes += trips * part.bytes;
      total.is_exact &= part.is_exact;
      total.calls_host |= part.calls_host;
    }
  }
  total.is_one_probe =
      !is_branch && !total.calls_host && total.operations + total.bytes < kMinWorkPerTrip * trips;
  return total;
}

Profile::Entry entry_for(const Step& step, const Work& work) {
  Profile::Entry entry{.name = name_of(step), .lines = lines_of(step)};
  if (work.is_exact) {
    entry.bytes = static_cast<std::int64_t>(work.bytes);
    entry.operations = static_cast<std::int64_t>(work.operations);
  }
  if (const auto* launch = std::get_if<Launch>(&step.action)) {
    entry.description = launch->note->summary;
  }
  std::set<int> kernels;
  for (const Block* block : blocks_of(step)) {
    for_each_step(*block, [&](const Step& inner) {
      if (const auto* launch = std::get_if<Launch>(&inner.action)) kernels.insert(launch->kernel);
      entry.lines = ir::join(std::move(entry.lines), lines_of(inner));
    });
  }
  if (!kernels.empty()) {
    entry.description = ir::cat("kernels ", std::vector(kernels.begin(), kernels.end()));
  }
  return entry;
}

class ProbePlacer {
 public:
  void place(Block& block, int workers) {
    for (Step& step : block) {
      if (const Work work = work_of(step); work.is_one_probe) {
        step.probe = ir::count(result_.probes);
        result_.probes.push_back({add_entry(step, work), workers});
        continue;
      }
      for (Block* inner : blocks_of(step)) place(*inner, workers * workers_of(step));
    }
  }

  Probes finish() && {
    for (Profile::Entry& entry : result_.entries) entry.lines = distinct_lines(entry.lines);
    return std::move(result_);
  }

 private:
  int add_entry(const Step& step, const Work& work) {
    const int next = ir::count(result_.entries);
    const auto* launch = std::get_if<Launch>(&step.action);
    const int entry =
        launch != nullptr ? entry_of_kernel_.emplace(launch->kernel, next).first->second : next;
    if (entry == next) {
      result_.entries.push_back(entry_for(step, work));
    } else {
      std::vector<Location>& lines = result_.entries[entry].lines;
      lines = ir::join(std::move(lines), lines_of(step));
    }
    return entry;
  }

  Probes result_;
  absl::flat_hash_map<int, int> entry_of_kernel_;
};

}  // namespace

Probes place_probes(Plan& plan) {
  ProbePlacer placer;
  placer.place(plan.main, 1);
  return std::move(placer).finish();
}

}  // namespace weft::runtime
