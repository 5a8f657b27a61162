// What the benchmarks' own programs become on a GPU. None of this needs one.
#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "tests/cuda/workload_plans.h"
#include "tests/support/programs.h"

namespace weft::backends::cuda {
namespace {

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

TEST_CASE("s5_grad makes no serial pass over its length", "[gpu-plan]") {
  const BackendScope only_trace(Backend::kInterpreter);
  const Program program = workload("s5_grad").build()->compile();
  const ir::GraphPtr passed =
      optimize_for_device(runtime::Compilation::of(program).traced.graph, {});
  for (const ir::Equation* scan : test::find_all(*passed, ir::Op::kScan)) {
    const auto& attrs = scan->as<ir::ScanAttrs>();
    CHECK((attrs.parallel || attrs.length <= 64));
  }
}

TEST_CASE("an environment gets a warp for its small policy, and no barriers between warps",
          "[gpu-plan]") {
  CHECK(plan_of(workload("rl_rollout").build()).kernels.back().threads == 32);
}

}  // namespace
}  // namespace weft::backends::cuda
