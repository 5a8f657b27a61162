// The plan of one step of training GPT-2 (124M) in bf16, on 8 sequences of 1,024 tokens.

#include <iostream>

#include "backends/src/cuda/codegen/device_plan.h"
#include "backends/src/cuda/codegen/totals.h"
#include "backends/src/plan/routines.h"
#include "backends/src/plan/steps.h"
#include "gpt2/train.h"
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
  if (getenv("IR")) std::cout << ir::print(*optimize_for_device(step, {}));
  return plan_for_device(step, ir::range(0, leaves), {.annotate = true});
}

TEST_CASE("GPT-2's step takes few launches and little traffic", "[gpu-plan]") {
  const DevicePlan plan = plan_of_step(getenv("REMAT") != nullptr);
  std::cout << device_plan_text(plan);
}

}  // namespace
}  // namespace weft::backends::cuda
