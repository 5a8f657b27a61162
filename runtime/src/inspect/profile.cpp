#include <weft/profile.h>

#include <algorithm>

#include "backends/src/cpu/cpu.h"
#include "backends/src/cpu/recorder.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/user_function.h"
#include "runtime/src/caches/compilation.h"
#include "runtime/src/inspect/probes.h"
#include "runtime/src/jit/launch.h"

namespace weft::runtime {

using namespace backends;

namespace {

/// The first call pays for fresh pages and cold caches, so there is always a second.
constexpr int kMinCalls = 2;
constexpr int kMaxCalls = 20;
constexpr double kEnoughSeconds = 0.5;

Profile read_profile(const Probes& placed, const cpu::Recorder& recorder) {
  Profile profile{recorder.run_seconds(), placed.entries};
  for (int worker = 0; worker < ir::count(recorder.tracks()); ++worker) {
    const cpu::Recorder::Track& track = recorder.tracks()[worker];
    for (int i = 0; i < ir::count(placed.probes); ++i) {
      const auto [entry, workers] = placed.probes[i];
      if (worker >= workers) continue;  // it only helped another, whose time covers its own
      profile.entries[entry].launches += track.totals[i].count;
      profile.entries[entry].seconds += recorder.seconds(track.totals[i].ticks) / workers;
    }
    for (const auto& [probe, start, ticks] : track.spans) {
      profile.spans.push_back(
          {placed.probes[probe].entry, worker, recorder.seconds(start), recorder.seconds(ticks)});
    }
  }
  for (Profile::Entry& entry : profile.entries) {
    entry.bytes *= entry.launches;
    entry.operations *= entry.launches;
  }
  return profile;
}

void put_slowest_first(Profile& profile) {
  std::vector<int> order = ir::range(0, ir::count(profile.entries));
  std::ranges::stable_sort(order, std::greater{},
                           [&](int i) { return profile.entries[i].seconds; });
  profile.entries = ir::pick(profile.entries, order);
  const std::vector<int> position = ir::inverse_permutation(order);
  for (Profile::Span& span : profile.spans) span.entry = position[span.entry];
}

Profile measure(const Compilation& compilation, const ir::Arrays& arguments) {
  if (compilation.options.device.is_cuda()) {
    ir::fail("only the CPU's kernels can be timed, and this call runs on ",
             to_string(compilation.options.device),
             ".\n  Use Nsight Systems, and find the kernels that it names in the program's plan.");
  }
  Plan plan = compilation.annotated_plan();
  const Probes placed = place_probes(plan);
  cpu::Recorder recorder(ir::count(placed.probes), compilation.options.threads);
  const ExecutablePtr executable = cpu::compile(plan, compilation.options, &recorder);
  const auto& [graph, captures] = compilation.traced;
  // With one more owner, a donated argument is copied and not consumed.
  const ir::Arrays handles = ir::arguments_for(compilation.traced, arguments);

  Profile fastest;
  double spent = 0;
  for (int call = 0; call < kMinCalls || (call < kMaxCalls && spent < kEnoughSeconds); ++call) {
    launch(*executable, captures, handles, graph->result_types(), compilation.aliases);
    spent += recorder.run_seconds();
    if (call == 0 || recorder.run_seconds() < fastest.seconds) {
      fastest = read_profile(placed, recorder);
    }
  }
  put_slowest_first(fastest);
  return fastest;
}

}  // namespace
}  // namespace weft::runtime

namespace weft::detail {

Profile profile(const Program& program, const Leaves& arguments) {
  const ir::OpScope scope("profile", {});
  return runtime::measure(runtime::Compilation::of(program), arguments);
}

}  // namespace weft::detail
