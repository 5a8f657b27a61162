// The plan of one step of training GPT-2 (124M) in bf16, on 8 sequences of 1,024 tokens.

#include <algorithm>

#include "backends/src/cuda/codegen/device_plan.h"
#include "backends/src/cuda/codegen/totals.h"
#include "backends/src/plan/routines.h"
#include "backends/src/plan/steps.h"
#include "gpt2/train.h"
#include "ir/src/core/diagnostics.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace weft::backends::cuda {
namespace {

DevicePlan plan_of_step(bool remat) {
  constexpr gpt2::Config kConfig{
      .vocabulary = 50'257, .context = 1024, .width = 768, .heads = 12, .layers = 12};
  const gpt2::Recipe recipe{
      .steps = 100, .batch = 8, .context = 1024, .rate = 1e-3, .bf16 = true, .remat = remat};
  gpt2::Run like;
  const ir::Types state = ir::build_graph({}, [&](const ir::Arrays& /*none*/) {
                            like = gpt2::start_run(gpt2::init_model(kConfig, random::key(0)));
                            return tree::leaves(like);
                          })->result_types();
  const int leaves = ir::count(state);
  const ir::GraphPtr step =
      ir::build_graph(ir::join(state, ir::Types{{i32, {100'000}}}), [&](const ir::Arrays& in) {
        const gpt2::Run run = tree::unflatten(like, ir::sublist(in, 0, leaves));
        return tree::leaves(gpt2::train_step(kConfig, recipe, run, in.back()));
      });
  return plan_for_device(step, ir::range(0, leaves), {.annotate = true});
}

TEST_CASE("GPT-2's step takes few launches and little traffic", "[gpu-plan]") {
  const DevicePlan plan = plan_of_step(/*remat=*/false);
  const std::string text = device_plan_text(plan);
  INFO(text);
  const auto [launches, bytes] = totals_of(plan.plan.main);
  CHECK(launches <= 600);
  CHECK(bytes <= 30'000'000'000);
  CHECK_THAT(text, Catch::Contains(ir::cat("\nin all: ", launches, " launches, ")));
}

TEST_CASE("GPT-2's step keeps scores on the chip, and products on tensor cores", "[gpu-plan]") {
  const DevicePlan device = plan_of_step(/*remat=*/GENERATE(false, true));
  const Plan& plan = device.plan;
  CHECK(std::ranges::count_if(device.kernels, [](const DeviceKernel& kernel) {
          return kernel.source.find("attend<") != std::string::npos;
        }) == 3);
  constexpr std::int64_t kPaddedLogits = std::int64_t{8} * 1024 * 50'264;
  for_each_step(plan.main, [&](const Step& step) {
    for (const Address& address : addresses_of(step))
      CHECK(plan.buffers[address.buffer].bytes <= 2 * kPaddedLogits);
    const auto* call = std::get_if<LibraryCall>(&step.action);
    if (call == nullptr) return;
    const Gemm gemm = Gemm::of(*call);
    CHECK(gemm.factors == bf16);
    CHECK(gemm.batch == 1);  // scores would be a product for each head
    for (const Gemm::Matrix& matrix : {gemm.a, gemm.b, gemm.c}) {
      CHECK(matrix.leading % 8 == 0);
      CHECK((plan.buffers[matrix.start.buffer].offset + matrix.start.offset) % 256 == 0);
    }
  });
}

}  // namespace
}  // namespace weft::backends::cuda
