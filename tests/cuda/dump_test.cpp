#include "tests/cuda/workload_plans.h"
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

#include <chrono>
#include "backends/src/cuda/compiler.h"
#include "tests/support/programs.h"
namespace weft::backends::cuda {
TEST_CASE("chain", "[.chain]") {
  for (std::int64_t n : {8, 1 << 20}) {
    auto t0 = std::chrono::steady_clock::now();
    auto lap = [&] {
      auto t = std::chrono::steady_clock::now();
      double s = std::chrono::duration<double>(t - t0).count();
      t0 = t;
      return s;
    };
    auto g = ir::build_graph({{f32, {n}}}, [](const ir::Arrays& in) {
      Array x = in[0];
      for (int i = 0; i < 3000; ++i) x = sin(x * (1 + i * 1e-3)) + in[0];
      return ir::Arrays{x};
    });
    auto plan = plan_for_device(g, {}, {});
    std::cout << n << " plan " << lap() << " kernels " << plan.kernels.size() << " bytes "
              << plan.source().size() << std::endl;
    std::ofstream("/tmp/chain" + std::to_string(n) + ".cu") << plan.source();
    if (getenv("COMPILE")) {
      compile_source(plan.source(), {.architecture = 90});
      std::cout << "compile " << lap() << std::endl;
    }
  }
}
}  // namespace weft::backends::cuda

namespace weft::backends::cuda {
TEST_CASE("ce", "[.ce]") {
  auto g = ir::build_graph({{f32, {40, 20011}}, {i32, {40}}}, [](const ir::Arrays& in) {
    const auto losses = [&](const Array& logits) { return cross_entropy(logits, in[1]); };
    return ir::Arrays{losses(in[0]), grad([&](const Array& x) { return sum(losses(x)); })(in[0])};
  });
  std::cout << device_plan_text(plan_for_device(g, {}, {.annotate = true}));
}
}  // namespace weft::backends::cuda
