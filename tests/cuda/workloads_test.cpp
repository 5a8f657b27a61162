// What the benchmarks' own programs become on a GPU. None of this needs one.
#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <iterator>
#include <random>
#include <set>
#include <sstream>
#include <string>
#include <variant>
#include <vector>

#include "backends/src/cuda/api.h"
#include "backends/src/cuda/codegen/device_plan.h"
#include "backends/src/cuda/compiler.h"
#include "benchmarks/layers.h"
#include "ir/src/core/diagnostics.h"
#include "runtime/src/caches/compilation.h"
#include "tests/cuda/emulator/loader.h"
#include "tests/support/catch.h"
#include "tests/support/cuda.h"

namespace weft::backends::cuda {
namespace {

DevicePlan plan_of(const bench::CasePtr& instance) {
  const BackendScope only_trace(Backend::kInterpreter);
  const Program program = instance->compile();
  const runtime::Compilation& traced = runtime::Compilation::of(program);
  return plan_for_device(traced.traced.graph, traced.aliases, {.device = Device::cuda()});
}

bench::Workload workload(const std::string& name) {
  const std::vector<bench::Workload> all = bench::all_workloads();
  const auto found = std::ranges::find(all, name, &bench::Workload::name);
  REQUIRE(found != all.end());
  return *found;
}

/// Kernels and library products in one run, which must leave no decision to the host.
std::int64_t launches(const Block& block) {
  std::int64_t total = 0;
  for (const Step& step : block) {
    const auto* loop = std::get_if<Loop>(&step.action);
    REQUIRE((loop != nullptr || std::holds_alternative<Launch>(step.action) ||
             std::holds_alternative<LibraryCall>(step.action)));
    total += loop != nullptr ? loop->trips * launches(loop->body) : 1;
  }
  return total;
}

TEST_CASE("a long loop takes as many launches as a short one", "[gpu-plan]") {
  const std::string name = GENERATE("audio_scan", "audio_scan_grad", "gru_vmap_grad", "rl_rollout");
  CAPTURE(name);
  const auto launches_for = [&](int steps) {
    return launches(plan_of(workload(name).build_with_steps(steps)).plan.main);
  };
  const std::int64_t for_short = launches_for(2'000);
  CHECK(for_short < 100);
  CHECK(launches_for(6'000) == for_short);
}

/// Adds the buffers in global memory that the kernels use.
void find_buffers(const Block& block, std::set<int>& buffers) {
  for (const Step& step : block) {
    if (const auto* loop = std::get_if<Loop>(&step.action)) find_buffers(loop->body, buffers);
    if (const auto* launch = std::get_if<Launch>(&step.action)) {
      for (const Address& argument : launch->arguments) buffers.insert(argument.buffer);
    }
  }
}

std::int64_t bytes_stored(const Plan& plan) {
  std::set<int> buffers;
  find_buffers(plan.main, buffers);
  std::int64_t total = 0;
  for (const int buffer : buffers) total += plan.buffers[buffer].bytes;
  return total;
}

TEST_CASE("dropout adds no launch and stores no random bits", "[gpu-plan]") {
  const auto [on, off] = GENERATE(table<std::string, std::string>({
      {"dropout_vmap", "dropout_vmap_off"},
      {"dropout_vmap_philox", "dropout_vmap_off"},
      {"dropout_flat", "dropout_flat_off"},
  }));
  CAPTURE(on);
  const Plan with = plan_of(workload(on).build()).plan;
  const Plan without = plan_of(workload(off).build()).plan;
  CHECK(launches(with.main) <= launches(without.main));
  constexpr std::int64_t kScoresInOneLayer = 16 * 512 * 512;
  CHECK(bytes_stored(with) - bytes_stored(without) < kScoresInOneLayer / 8);  // a bit for each
}

/// Factors of library products that are a different part of an input in each trip of a loop.
int stacked_factors(const Plan& plan, const Block& block) {
  int total = 0;
  for (const Step& step : block) {
    if (const auto* loop = std::get_if<Loop>(&step.action)) {
      total += stacked_factors(plan, loop->body);
    } else if (const auto* gemm = std::get_if<LibraryCall>(&step.action)) {
      for (const Address& factor : gemm->reads) {
        const bool moves = std::ranges::any_of(factor.strides, [](auto by) { return by != 0; });
        total += static_cast<int>(moves && plan.buffers[factor.buffer].external >= 0);
      }
    }
  }
  return total;
}

TEST_CASE("a scan over layers copies no weights", "[gpu-plan]") {
  // Each of a block's four matrices is a factor once going forwards, and once going back.
  const Plan gpt2 = plan_of(workload("gpt2_step").build()).plan;
  CHECK(stacked_factors(gpt2, gpt2.main) >= 2 * 4);

  constexpr int kWidth = 512;
  const auto stack = [](const bench::Dense& layers, const Array& x) {
    const auto layer = [](const bench::Dense& dense, const Array& h) { return tanh(dense(h)); };
    return bench::apply_stack(layer, layers, x, /*scanned=*/true);
  };
  const bench::Dense layers{zeros({6, kWidth, kWidth}), zeros({6, kWidth})};
  const int batch = GENERATE(1, 64);
  CHECK(plan_of(bench::make_case(stack, layers, zeros({batch, kWidth}))).plan.arena_bytes <
        kWidth * kWidth * 4);
}

/// The most in any function of ptxas's report, whose lines say "..., N bytes spill stores, ...".
int worst_spill(const std::string& log) {
  int worst = -1;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t end = line.find(" bytes spill stores");
    if (end == std::string::npos) continue;
    worst = std::max(worst, std::stoi(line.substr(line.rfind(' ', end - 1))));
  }
  return worst;
}

void load_real_nvrtc() {
  if (emulator::loaded() != nullptr) test::skip("the emulated device hides the real NVRTC");
  try {
    nvrtc();
  } catch (const Error& error) {
    test::skip(error.what());
  }
}

TEST_CASE("NVRTC need not search the loader's path for its built-in functions", "[.nvrtc-sample]") {
  load_real_nvrtc();
  const int version = compiler_version();
  const std::string soname =
      ir::cat("libnvrtc-builtins.so.", version / 1000, ".", version % 1000 / 10);
  CHECK(dlopen(soname.c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr);
}

void check_under_nvrtc(const std::vector<bench::Workload>& workloads) {
  constexpr int kMaxSpillBytes = 256;  // as many as 64 registers hold
  load_real_nvrtc();
  std::printf("%-24s %8s %14s %14s\n", "", "kernels", "sm_80 spill B", "sm_90 spill B");
  for (const bench::Workload& workload : workloads) {
    CAPTURE(workload.name);
    const DevicePlan plan = plan_of(workload.build());
    std::vector<int> spills;
    for (const int architecture : {80, 90}) {
      const CodeRequest request{.architecture = architecture, .report_resources = true};
      spills.push_back(worst_spill(compile_source(plan.source(), request).log));
      CHECK(spills.back() >= 0);
      CHECK(spills.back() <= kMaxSpillBytes);
    }
    std::printf("%-24s %8zu %14d %14d\n", workload.name.c_str(), plan.kernels.size(), spills[0],
                spills[1]);
    std::fflush(stdout);
  }
}

TEST_CASE("every workload compiles under NVRTC without heavy spills", "[.nvrtc]") {
  check_under_nvrtc(bench::all_workloads());
}

TEST_CASE("a sample of the workloads compiles under NVRTC without heavy spills",
          "[.nvrtc-sample]") {
  const std::vector<bench::Workload> all = bench::all_workloads();
  std::vector<bench::Workload> sample;
  std::sample(all.begin(), all.end(), std::back_inserter(sample), 3,
              std::mt19937(Catch::rngSeed()));
  check_under_nvrtc(sample);
}

}  // namespace
}  // namespace weft::backends::cuda
// TEMP
#include <fstream>
#include <iostream>
namespace weft::backends::cuda {
TEST_CASE("dump", "[.dump]") {
  const BackendScope only_trace(Backend::kInterpreter);
  const Program program = workload(getenv("W")).build()->compile();
  const runtime::Compilation& traced = runtime::Compilation::of(program);
  const auto plan = plan_for_device(traced.traced.graph, traced.aliases,
                                    {.annotate = true, .device = Device::cuda()});
  std::cout << device_plan_text(plan);
  std::ofstream("/tmp/k.cu") << plan.source();
}
}  // namespace weft::backends::cuda
