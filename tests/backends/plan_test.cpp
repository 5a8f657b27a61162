// What plans look like: which copies, kernels and loops a program turns into.
#include "backends/src/plan/plan.h"

#include <weft/weft.h>

#include <algorithm>
#include <utility>

#include "backends/src/cpu/pipeline.h"
#include "backends/src/plan/steps.h"
#include "runtime/src/settings/settings.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

using backends::Plan;
using backends::Step;

/// A fixed machine, so that no plan depends on the one that runs the test.
constexpr backends::Machine kAvx2{32, 16, true};

Plan plan_of(const Flat& f, const ir::Types& params, const backends::Aliases& aliases = {}) {
  return backends::cpu::lower(ir::build_graph(params, f), aliases, kAvx2, {.threads = 2});
}

int count_steps(const Plan& plan) {
  int count = 0;
  backends::for_each_step(plan.main, [&](const Step&) { ++count; });
  return count;
}

std::int64_t largest_loop_copy(const Plan& plan) {
  std::int64_t largest = 0;
  for (const backends::LoopCopy& copy : plan.loop_copies) largest = std::max(largest, copy.bytes);
  return largest;
}

bool has_parallel_loop(const Plan& plan) {
  bool found = false;
  backends::for_each_step(plan.main, [&](const Step& step) { found |= workers_of(step) > 1; });
  return found;
}

Flat gradient_of(Flat f) {
  return grad([f = std::move(f)](const Arrays& x) { return mean(square(f(x)[0])); });
}

Flat over_batch(Flat f, std::vector<MappedAxis> in_axes) {
  return vmap(std::move(f), {.in_axes = std::move(in_axes)});
}

// A network that reads the last samples of a memory and writes the next one into it.
constexpr std::int64_t kField = 50;
constexpr std::int64_t kHidden = 64;

ir::Types audio_params(std::int64_t steps, const Shape& batch = {}) {
  return {{f32, {kField, kHidden}},
          {f32, {kHidden, kHidden}},
          {f32, {kHidden, 1}},
          {f32, ir::join(batch, Shape{kField + steps})},
          {f32, ir::join(batch, Shape{steps})}};
}

Flat audio(bool with_remat = false) {
  return [with_remat](const Arrays& in) {
    const Flat advance = [&](const Arrays& state) {
      const Array& memory = state[0];
      const Array hidden = tanh(matmul(dynamic_slice(memory, {state[1]}, {kField}), in[0]));
      const Array sample = 0.5 * matmul(tanh(matmul(hidden, in[1])), in[2]) + state[2];
      return Arrays{dynamic_update_slice(memory, sample, {state[1] + kField})};
    };
    const auto step = [&](const Array& memory, const Arrays& x) {
      const Arrays state = {memory, x[0], x[1]};
      return std::pair{(with_remat ? remat(advance)(state) : advance(state))[0], none};
    };
    return Arrays{scan(step, in[3], Arrays{arange(in[4].size()), in[4]}).first};
  };
}

Flat batched_audio() { return over_batch(audio(), {none, none, none, 0, 0}); }

/// (x, weights stacked along axis 0), by a scan.
Arrays scanned_layers(const Arrays& in) {
  const auto layer = [](const Array& x, const Array& w) {
    return std::pair{tanh(matmul(x, w)), none};
  };
  return {scan(layer, in[0], in[1]).first};
}

/// (x, each layer's weights), by a C++ loop.
Arrays unrolled_layers(const Arrays& in) {
  Array x = in[0];
  for (const Array& w : ir::sublist(in, 1)) x = softmax(tanh(matmul(x, w)));
  return {x};
}

TEST_CASE("A scan that updates a window of its carry copies nothing", "[plan]") {
  const Plan plan = plan_of(audio(), audio_params(10'000));
  CHECK(plan.loop_copies.empty());
  CHECK(plan.arena_bytes < 64 << 10);
}

TEST_CASE("The gradient of that scan is the same plan at any length, with no copy of the carry",
          "[plan]") {
  const auto check = [](const Flat& f, const Shape& batch) {
    const Plan shorter = plan_of(f, audio_params(4096, batch));
    const Plan longer = plan_of(f, audio_params(65'536, batch));
    CHECK(largest_loop_copy(shorter) < 4096 * 4);
    CHECK(largest_loop_copy(longer) == largest_loop_copy(shorter));
    // Two kernels may happen to be alike at one length only.
    CHECK(longer.kernels.size() <= shorter.kernels.size() + 2);
    CHECK(count_steps(longer) == count_steps(shorter));
    CHECK(longer.arena_bytes <= 16 * shorter.arena_bytes);
  };
  SECTION("alone") { check(gradient_of(audio()), {}); }
  SECTION("with remat") { check(gradient_of(audio(/*with_remat=*/true)), {}); }
  SECTION("of a batch") { check(gradient_of(batched_audio()), {16}); }
  SECTION("for each example") {
    check(over_batch(gradient_of(audio()), {none, none, none, 0, 0}), {16});
  }
}

TEST_CASE("A scan's weight gradients are products over many steps, outside the step", "[plan]") {
  const ir::GraphPtr graph =
      backends::cpu::optimize(ir::build_graph(audio_params(4096), gradient_of(audio())));
  const auto weight_sized_products = [](const ir::Graph& body) {
    return std::ranges::count_if(body.equations, [&](const ir::Equation& equation) {
      const Shape& shape = body.types[equation.outputs[0]].shape;
      return equation.op == ir::Op::kDot &&
             std::ranges::is_permutation(shape, Shape{kField, kHidden});
    });
  };
  std::int64_t in_steps = 0;
  std::int64_t elsewhere = weight_sized_products(*graph);
  for (const ir::Equation* loop : find_all(*graph, ir::Op::kScan)) {
    const ir::Graph& body = *loop->bodies[0];
    (find_all(body, ir::Op::kScan).empty() ? in_steps : elsewhere) += weight_sized_products(body);
  }
  CHECK(in_steps == 0);
  CHECK(elsewhere == 1);
}

TEST_CASE("A carry that cannot be updated in place is reported, with its line", "[plan]") {
  const Flat keeps_the_old_one = [](const Arrays& in) {
    const auto step = [](const Array& i, const Arrays& carry) {
      return Arrays{set_at(carry[0], {i}, carry[1][i + 1]), carry[0]};
    };
    return fori_loop(0, 100, step, in);
  };
  const Plan plan = plan_of(keeps_the_old_one, {{f32, {1000}}, {f32, {1000}}});
  REQUIRE(largest_loop_copy(plan) == 4000);
  CHECK_THAT(plan.loop_copies[0].where.file, WEFT_CONTAINS("plan_test.cpp"));
}

TEST_CASE("A carry is updated in place through a branch and an inner loop", "[plan]") {
  const Flat f = [](const Arrays& in) {
    const auto step = [](const Array& i, const Array& memory) {
      const auto fill = [&](const Array& x) {
        return fori_loop(
            0, i, [&](const Array& j, const Array& y) { return add_at(y, {j}, y[i]); }, x);
      };
      return cond(memory[i] > 0, fill, [](const Array& x) { return x; }, memory);
    };
    return Arrays{fori_loop(0, 100, step, in[0])};
  };
  CHECK(largest_loop_copy(plan_of(f, {{f32, {1000}}})) < 4000);
}

TEST_CASE("An elementwise chain is one kernel with no scratch", "[plan]") {
  const Flat f = [](const Arrays& in) {
    const Array shared = tanh(in[0] * 2 + in[1]);
    return Arrays{where(shared > 0, shared * in[0], exp(shared)) - 1};
  };
  const Plan plan = plan_of(f, {{f32, {300, 70}}, {f32, {70}}});
  CHECK(count_steps(plan) == 1);
  CHECK(plan.arena_bytes == 0);
}

TEST_CASE("Views copy nothing", "[plan]") {
  const Flat f = [](const Arrays& in) {
    const Array rows = in[0].reshape({60, 100})[Slice{10, 50, 2}];
    return Arrays{sum(broadcast_to(flip(transpose(rows), 0), {3, 100, 20}) * in[1], 1)};
  };
  const Plan plan = plan_of(f, {{f32, {6000}}, {f32, {3, 100, 20}}});
  CHECK(count_steps(plan) == 1);
  CHECK(plan.arena_bytes == 0);
}

TEST_CASE("A scan reads stacked weights where they are", "[plan]") {
  const Type weights{f32, {12, 128, 128}};
  const Plan plan = plan_of(scanned_layers, {{f32, {4, 128}}, weights});
  CHECK(largest_loop_copy(plan) <= 4 * 128 * 4);
  CHECK(plan.arena_bytes < weights.bytes() / 12);
}

TEST_CASE("Identical layers share their kernels", "[plan]") {
  const auto plan_at_depth = [](int depth) {
    const ir::Types weights(depth, {f32, {48, 48}});
    return plan_of(gradient_of(unrolled_layers), ir::inserted(weights, 0, {f32, {8, 48}}));
  };
  const Plan shallow = plan_at_depth(4);
  const Plan deep = plan_at_depth(16);
  CHECK(count_steps(deep) > 3 * count_steps(shallow));
  CHECK(deep.kernels.size() == shallow.kernels.size());
}

TEST_CASE("vmap of a scan is a parallel loop, and so is its gradient", "[plan]") {
  CHECK_FALSE(has_parallel_loop(plan_of(audio(), audio_params(1000))));
  CHECK(has_parallel_loop(plan_of(batched_audio(), audio_params(1000, {32}))));
  CHECK(has_parallel_loop(plan_of(gradient_of(batched_audio()), audio_params(1000, {32}))));
}

TEST_CASE("A donated array is updated without scratch or a copy", "[plan]") {
  const Flat f = [](const Arrays& in) {
    return Arrays{dynamic_update_slice(in[0], in[1], {in[2], 0})};
  };
  const ir::Types params = {{f32, {1000, 64}}, {f32, {1, 64}}, {i32, {}}};
  const Plan donated = plan_of(f, params, {0});
  CHECK(donated.arena_bytes == 0);
  CHECK(count_steps(donated) == 1);
  CHECK(count_steps(plan_of(f, params)) == 2);
}

TEST_CASE("Long sums do not drift", "[plan]") {
  // Equal terms round the same way every time. One running f32 sum of these is off by several
  // percent; runs of at most 1024 terms, joined in f64, are within 1024 * 2^-24.
  constexpr std::int64_t kTerms = 4'000'037;
  const Flat f = [](const Arrays& in) {
    return Arrays{sum(in[0]) / 3, sum(in[0], 0), matmul(transpose(in[0]), in[0]) / 0.1F};
  };
  for (const Array& total : jit(f)(Arrays{full({kTerms, 3}, 0.1F)})) {
    CHECK(close(total, full(total.shape(), 0.1F * kTerms), 0x1p-14));
  }
}

TEST_CASE("Many additions to one element do not drift, nor does a gather's gradient", "[plan]") {
  constexpr std::int64_t kTerms = 1'000'000;
  const Flat f = [](const Arrays& in) {
    const auto total = [&](const Array& table) { return sum(0.1 * take(table, in[1], 0)); };
    return Arrays{scatter_add(in[0], in[1], full({kTerms}, 0.1F), 0), grad(total)(in[0])};
  };
  for (const Array& totals : jit(f)(Arrays{zeros({2}), zeros({kTerms}, i32)})) {
    CHECK(close(totals, array({0.1F * kTerms, 0.0F}), 1e-6));
  }
}

TEST_CASE("Results have the same bits on one thread and on two", "[plan]") {
  const auto check = [](const Flat& f, const ir::Types& params) {
    const Plan plan = plan_of(f, params);
    const auto has_tasks = [](const backends::Kernel& kernel) { return kernel.tasks > 1; };
    CHECK((has_parallel_loop(plan) || std::ranges::any_of(plan.kernels, has_tasks)));
    const Arrays arguments = random_arrays(params, 1, -0.2, 0.2);
    const auto run_on = [&](int threads) {
      const runtime::OptionsScope scope({.threads = threads});
      return jit(f)(arguments);
    };
    CHECK(close(run_on(2), run_on(1), 0));
  };
  SECTION("partial sums over tiles") {
    check(gradient_of(batched_audio()), audio_params(100, {37}));
  }
  SECTION("products and rows") {
    check(gradient_of(unrolled_layers), {{f32, {301, 150}}, {f32, {150, 150}}});
  }
  SECTION("one long sum") {
    check([](const Arrays& in) { return Arrays{sum(exp(in[0]))}; }, {{f32, {1 << 19}}});
  }
}

}  // namespace
}  // namespace weft::test
