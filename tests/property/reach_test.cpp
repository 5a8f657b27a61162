// The property test is only as good as what its programs reach.
#include <algorithm>
#include <limits>

#include "backends/src/cpu/pipeline.h"
#include "backends/src/cpu/policy.h"
#include "backends/src/plan/steps.h"
#include "tests/property/program.h"
#include "tests/support/catch.h"
#include "transforms/src/simplify/simplify.h"

namespace weft::test::property {
namespace {

using backends::Plan;

/// For how many of a hundred programs it holds.
int percent(Family family, absl::FunctionRef<bool(const ir::GraphPtr&)> holds) {
  int count = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    count += holds(generate({family, seed}).graph) ? 1 : 0;
  }
  return count;
}

Plan plan_of(const ir::GraphPtr& graph) {
  return backends::cpu::lower(graph, {}, {}, {.threads = 2});
}

bool is_tiled(const ir::GraphPtr& graph) {
  bool found = false;
  for_each_step(plan_of(graph).main, [&](const auto& step) { found |= workers_of(step) > 1; });
  return found;
}

bool is_split(const ir::GraphPtr& graph) {
  const ir::GraphPtr flat = transforms::simplify(transforms::inline_calls(graph));
  const backends::FissionLimits usual = backends::cpu::fission_limits({});
  backends::FissionLimits never = usual;
  never.min_steps = std::numeric_limits<std::int64_t>::max();
  return split_loops(flat, usual)->fingerprint != split_loops(flat, never)->fingerprint;
}

bool has_threaded_kernel(const ir::GraphPtr& graph) {
  return std::ranges::any_of(plan_of(graph).kernels, [](const auto& k) { return k.tasks > 1; });
}

TEST_CASE("Random programs reach tiles, fission and threads at their usual thresholds",
          "[property]") {
  CHECK(percent(Family::kBatchedLoops, is_tiled) >= 5);
  CHECK(percent(Family::kLayers, is_tiled) >= 5);
  CHECK(percent(Family::kRecurrences, is_split) >= 15);
  CHECK(percent(Family::kLarge, has_threaded_kernel) >= 5);
}

}  // namespace
}  // namespace weft::test::property
