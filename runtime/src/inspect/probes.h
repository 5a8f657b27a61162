// Choosing which of a plan's steps to time.
#pragma once

#include <weft/profile.h>

#include <vector>

#include "backends/src/plan/plan.h"

namespace weft::runtime {

struct Probe {
  int entry = 0;  // all the launches of one kernel share an entry
  /// Of the parallel loop around its step. If there is none, worker 0 times the whole step.
  int workers = 1;
};

struct Probes {
  std::vector<Probe> probes;
  /// With no launches and no time yet. Their bytes and operations are those of one launch.
  std::vector<Profile::Entry> entries;
};

/// Sets `probe` in steps of an annotated plan, so that each kernel runs inside exactly one probe.
Probes place_probes(backends::Plan& plan);

}  // namespace weft::runtime
