#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "backends/src/cuda/codegen/device_plan.h"
#include "benchmarks/layers.h"
#include "runtime/src/caches/compilation.h"
#include "tests/support/catch.h"

namespace weft::backends::cuda {

inline DevicePlan plan_of(const bench::CasePtr& instance) {
  const BackendScope only_trace(Backend::kInterpreter);
  const Program program = instance->compile();
  const runtime::Compilation& traced = runtime::Compilation::of(program);
  return plan_for_device(traced.traced.graph, traced.aliases, {.device = Device::cuda()});
}

inline bench::Workload workload(const std::string& name) {
  const std::vector<bench::Workload> all = bench::all_workloads();
  const auto found = std::ranges::find(all, name, &bench::Workload::name);
  REQUIRE(found != all.end());
  return *found;
}

}  // namespace weft::backends::cuda
