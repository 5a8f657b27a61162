// How a plan is divided into functions and modules.
#include "backends/src/cpu/code_layout.h"

#include <weft/weft.h>

#include <algorithm>

#include "backends/src/cpu/cpu.h"
#include "backends/src/cpu/pipeline.h"
#include "runtime/src/settings/settings.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace weft::backends {
namespace {

using cpu::Routine;
using test::Arrays;

Plan plan_of(const test::Flat& f, const Arrays& arguments) {
  return cpu::lower(test::graph_of(f, arguments), {}, cpu::host_machine(IsaLimit::kNone), {});
}

/// Many different kernels, and a loop.
Arrays varied(const Arrays& x) {
  Arrays results = {cumsum(x[0])};
  for (int length = 30; length < 40; ++length) results.push_back(tanh(sin(tile(x[0], {length}))));
  return results;
}

std::ptrdiff_t hot_routines(const Plan& plan) {
  const cpu::CodeLayout layout(plan, 1);
  return std::ranges::count_if(layout.routines(), &Routine::is_hot);
}

TEST_CASE("a large plan is shared among modules, with each routine in one") {
  const Plan plan = plan_of(varied, {zeros({7})});
  const cpu::CodeLayout layout(plan, 4);
  CHECK(layout.modules(1).size() == 1);
  CHECK(layout.modules(4).size() > 1);
  std::vector<const Routine*> dealt;
  for (const cpu::Module& module : layout.modules(4)) dealt = ir::join(dealt, module.routines);
  CHECK(std::ranges::is_permutation(
      dealt, ir::each(layout.routines(), [](const Routine& routine) { return &routine; })));
}

TEST_CASE("a long unrolled program has its driver in cold modules, and runs correctly") {
  const auto deep = [](Arrays x) {
    for (int i = 0; i < 300; ++i) x[1] = tanh(matmul(x[0], x[1]));
    return x;
  };
  const Arrays x = test::random_arrays({{f64, {8, 8}}, {f64, {8}}}, 1, 0.1, 0.5);
  const Plan plan = plan_of(deep, x);
  const cpu::CodeLayout layout(plan, 2);
  CHECK(layout.modules(2).back().is_cold);
  CHECK(test::close(jit(deep)(x), jit(deep, {.backend = Backend::kInterpreter})(x)));
}

TEST_CASE("a small plan is one module") {
  const Plan plan = plan_of([](const Arrays& x) { return Arrays{x[0] * 2 + 1}; }, {zeros({8})});
  CHECK(cpu::CodeLayout(plan, 16).modules(16).size() == 1);
}

TEST_CASE("results do not depend on the number of modules") {
  const auto run = [](int threads) {
    const runtime::OptionsScope options({.threads = threads});
    return jit(varied)(Arrays{test::random_array({f32, {7}}, 1)});
  };
  CHECK(test::close(run(4), run(1), 0));
}

TEST_CASE("only a loop of short steps is optimised") {
  const auto iterate = [](const Arrays& x) {
    const auto step = [&](const Array& h, None) { return std::pair{tanh(matmul(x[0], h)), none}; };
    return Arrays{scan(step, x[1], none, {.length = 10}).first};
  };
  CHECK(hot_routines(plan_of(iterate, {zeros({4, 4}), zeros({4})})) == 1);
  CHECK(hot_routines(plan_of(iterate, {zeros({512, 512}), zeros({512})})) == 0);
}

}  // namespace
}  // namespace weft::backends
