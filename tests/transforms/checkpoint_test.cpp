// Scans with checkpoints: the results of the plain scan, in the memory that was asked for.
#include <weft/weft.h>

#include <numeric>
#include <regex>

#include "backends/src/cpu/pipeline.h"
#include "backends/src/plan/steps.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/cuda.h"
#include "tests/support/programs.h"
#include "transforms/src/split/budget.h"
#include "transforms/src/split/schedule.h"

namespace weft::test {
namespace {

using Pair = std::pair<Arrays, Arrays>;

/// Of (weights, first state, xs, key): the last state and the ys of a noisy recurrence.
Flat recurrence(const ScanOptions& options) {
  return [options](const Arrays& in) {
    const auto step = [&](const Arrays& carry, const Arrays& x) {
      const Array keys = random::split(carry[1]);
      const Array noise = random::uniform(keys[1], carry[0].shape(), carry[0].dtype());
      const Array h = tanh(matmul(carry[0], in[0]) * noise + x[0]) * sin(carry[0] + 1);
      return Pair{{h, keys[0]}, {sum(h * x[0])}};
    };
    const auto [carry, ys] = scan(step, Arrays{in[1], in[3]}, Arrays{in[2]}, options);
    return Arrays{carry[0], ys[0]};
  };
}

Arrays inputs(std::int64_t length, std::int64_t width = 2, const Shape& batch = {}) {
  return random_arrays({{f64, {width, width}},
                        {f64, ir::join(batch, Shape{width})},
                        {f64, ir::join(batch, Shape{length, 1})},
                        {DType::kKey, batch}},
                       1);
}

/// A loss that tells the positions of the results apart, and then its gradients.
Flat gradient(const Flat& f) {
  return [f](const Arrays& in) {
    const auto loss = [&](const Arrays& floats) {
      Array total = zeros({}, f64);
      for (const Array& y : f(ir::join(floats, Arrays{in.back()}))) {
        total += sum(sin(reshape(y, {y.size()}) + arange(y.size())));
      }
      return total;
    };
    const auto [value, gradients] = value_and_grad(loss)(ir::sublist(in, 0, in.size() - 1));
    return ir::inserted(gradients, 0, value);
  };
}

Flat batched(const Flat& f) { return vmap(f, {.in_axes = {none, 0, 0, 0}}); }

Arrays interpreted(const Flat& f, const Arrays& in) {
  return jit(f, {.backend = Backend::kInterpreter})(in);
}

std::int64_t scratch_of(const Flat& f, const Arrays& in) {
  return jit(f).compile(in).scratch_bytes();
}

backends::Plan plan_of(const Flat& f, const Arrays& in) {
  return backends::cpu::lower(graph_of(f, in), {}, {}, {});
}

/// The figure in the error for a budget of one byte.
std::int64_t least_budget(const std::function<Flat(Checkpoint)>& program, const Arrays& in) {
  try {
    scratch_of(program(Checkpoint::within(1)), in);
  } catch (const Error& error) {
    std::cmatch found;
    if (std::regex_search(error.what(), found, std::regex("_test.cpp.*: scan: .*least (\\d+)"))) {
      return std::stoll(found[1]);
    }
    throw;
  }
  return 0;
}

std::vector<Checkpoint> some_checkpoints() {
  return {Checkpoint::automatic(), Checkpoint::every(1), Checkpoint::every(5),
          Checkpoint::within(1 << 20)};
}

TEST_CASE("a schedule covers every step once, in no more trees than it has levels") {
  using namespace transforms;
  for (const std::int64_t length : {1L, 2L, 3L, 7L, 64L, 199L, 1000L, 999'983L, 1L << 40}) {
    for (const StepSize size : {StepSize{4, 4}, {4, 400}, {40'000, 4}, {0, 4}, {4, 0}}) {
      const std::vector<Schedule> others = {automatic(length, size), every(length, 6)};
      for (const Schedule& schedule : ir::join(ever_leaner(length, size), others)) {
        CAPTURE(length, size.carry, size.residuals, schedule);
        const auto steps = ir::each(schedule, [](const Shape& t) { return Type{u8, t}.size(); });
        CHECK(std::accumulate(steps.begin(), steps.end(), std::int64_t{0}) == length);
        CHECK(schedule.size() <= schedule[0].size());
      }
    }
  }
}

TEST_CASE("checkpoints give the plain gradient at any length, random draws included") {
  const BackendScope scope(Backend::kInterpreter);
  for (const auto& [length, reverse] :
       {std::pair{0, false}, {1, true}, {5, false}, {23, true}, {53, false}}) {
    const Arrays in = inputs(length);
    const Arrays want = gradient(recurrence({.reverse = reverse}))(in);
    for (const Checkpoint checkpoint : some_checkpoints()) {
      CAPTURE(length, checkpoint.amount);
      CHECK(close(gradient(recurrence({.reverse = reverse, .checkpoint = checkpoint}))(in), want,
                  1e-12));
    }
  }
}

TEST_CASE("every schedule that a budget can choose gives the plain gradient") {
  const bool reverse = GENERATE(false, true);
  const Arrays in = inputs(101);
  const Arrays want = interpreted(gradient(recurrence({.reverse = reverse})), in);
  const ir::GraphPtr open =
      graph_of(gradient(recurrence({.reverse = reverse, .checkpoint = Checkpoint::within(1)})), in);
  for (int choice = 0; choice < std::ssize(transforms::kBudgetLevels); ++choice) {
    const ir::GraphPtr closed = transforms::with_choice(open, choice);
    const Flat f = [&](const Arrays& x) { return ir::inline_graph(*closed, x); };
    CHECK(close(interpreted(f, in), want, 1e-12));
  }
}

TEST_CASE("checkpoints compose with vmap, jvp, remat, a second gradient and each other") {
  const auto nested = [](Checkpoint checkpoint) -> Flat {
    return [checkpoint](const Arrays& in) {
      const auto step = [&](const Array& i, const Array& h) {
        return recurrence({.checkpoint = checkpoint})({in[0], h + i, in[2], in[3]})[0];
      };
      return Arrays{fori_loop(0, 7, step, in[1], {.checkpoint = checkpoint})};
    };
  };
  const auto along_itself = [](const Flat& f) -> Flat {
    return [f](const Arrays& in) { return jvp(f, in, in).second; };
  };
  const auto all_ways = [&](Checkpoint checkpoint) {
    const Flat f = recurrence({.checkpoint = checkpoint});
    const Arrays one = inputs(19);
    const Arrays many = inputs(19, 2, {3});
    return ir::join(
        interpreted(gradient(batched(f)), many), interpreted(batched(gradient(f)), many),
        interpreted(gradient(gradient(f)), one), interpreted(along_itself(gradient(f)), one),
        interpreted(gradient(along_itself(f)), one), interpreted(gradient(remat(f)), one),
        interpreted(gradient(nested(checkpoint)), inputs(7)));
  };
  const Arrays want = all_ways({});
  for (const Checkpoint checkpoint : some_checkpoints()) {
    CHECK(close(all_ways(checkpoint), want, 1e-10));
  }
}

TEST_CASE("without reverse mode, a scan with checkpoints compiles to the plain program") {
  const Arrays in = inputs(100);
  const auto lowered = [&](Checkpoint checkpoint) {
    const Flat f = recurrence({.checkpoint = checkpoint});
    const Flat both = [&](const Arrays& x) { return ir::join(f(x), jvp(f, x, x).second); };
    return ir::print(*backends::cpu::optimize(graph_of(both, in)));
  };
  CHECK(lowered(Checkpoint::automatic()) == lowered({}));
  CHECK(lowered(Checkpoint::within(1)) == lowered({}));
}

TEST_CASE("automatic checkpoints take memory like the root of the length, and no more kernels") {
  constexpr std::int64_t kWidth = 256;
  const auto final_state = [](const Arrays& in) {
    return Arrays{recurrence({.checkpoint = Checkpoint::automatic()})(in)[0]};
  };
  const int order = GENERATE(1, 2);
  const Flat once = [&](const Arrays& in) { return Arrays{gradient(final_state)(in)[2]}; };
  const Flat f = order == 1 ? once : gradient(once);
  const backends::Plan shorter = plan_of(f, inputs(10'007, kWidth));
  const backends::Plan longer = plan_of(f, inputs(160'001, kWidth));
  CHECK(longer.arena_bytes < 5 * shorter.arena_bytes);
  CHECK(longer.arena_bytes < 160'001 * kWidth * 8 / 16);
  CHECK(longer.kernels.size() < 2 * shorter.kernels.size());
}

TEST_CASE("a checkpoint every n steps saves one carry for each n steps") {
  const auto loss = [](const Array& x) {
    const auto step = [](const Array& /*i*/, const Array& h) { return sin(h); };
    return sum(fori_loop(0, 1000, step, x, {.checkpoint = Checkpoint::every(50)}));
  };
  CHECK(saved_values(loss)(ones({8})).bytes() == Type{f32, {20, 8}}.bytes());
}

TEST_CASE("the least budget that an error gives holds, on either side of vmap") {
  const Arrays in = inputs(600, 16, {8});
  const bool vmap_outside = GENERATE(false, true);
  const auto program = [&](Checkpoint checkpoint) {
    const Flat f = recurrence({.checkpoint = checkpoint});
    return vmap_outside ? batched(jit(gradient(f))) : gradient(batched(f));
  };
  const std::int64_t plain = plan_of(program({}), in).arena_bytes;
  const std::int64_t least = least_budget(program, in);
  CHECK(least > 0);
  CHECK(least < plain / 4);
  CHECK_THROWS_WITH(scratch_of(program(Checkpoint::within(least - 1)), in),
                    WEFT_CONTAINS(std::to_string(least)));
  CHECK(scratch_of(program(Checkpoint::within(least)), in) <= least);
  CHECK(close(program(Checkpoint::within(least))(in), program({})(in), 1e-9));
  CHECK(plan_of(program(Checkpoint::within(plain / 2)), in).arena_bytes <= plain / 2);
  CHECK(plan_of(program(Checkpoint::within(plain * 2)), in).arena_bytes == plain);
}

TEST_CASE("a budget takes the same schedule for any number of threads, and holds for each") {
  const Arrays in = inputs(600, 16, {256});
  const auto plan_for = [&](std::int64_t budget, int threads) {
    const Flat f = batched(gradient(recurrence({.checkpoint = Checkpoint::within(budget)})));
    return backends::cpu::lower(graph_of(f, in), {}, {}, {.threads = threads});
  };
  const auto loops_of = [](const backends::Plan& plan) {
    std::vector<std::int64_t> trips;
    backends::for_each_step(plan.main, [&](const backends::Step& step) {
      if (const auto* loop = std::get_if<backends::Loop>(&step.action))
        trips.push_back(loop->trips);
    });
    return trips;
  };
  const backends::Plan alone = plan_for(std::int64_t{1} << 40, 1);
  const std::int64_t budget = 2 * alone.arena_bytes;
  REQUIRE(plan_for(std::int64_t{1} << 40, 8).arena_bytes > budget);
  const backends::Plan shared = plan_for(budget, 8);
  CHECK(loops_of(shared) == loops_of(alone));
  CHECK(shared.arena_bytes <= budget);
  CHECK(shared.arena_bytes > alone.arena_bytes);
}

TEST_CASE("a budget holds for a GPU's plan", "[cuda]") {
  const Device gpu = cuda_device();
  const Arrays in = inputs(401, 8);
  const Arrays there = ir::each(in, [&](const Array& x) { return to_device(x, gpu); });
  const auto program = [](Checkpoint checkpoint) {
    return gradient(recurrence({.checkpoint = checkpoint}));
  };
  const std::int64_t budget = scratch_of(program({}), there) / 2;
  CHECK(scratch_of(program(Checkpoint::within(budget)), there) <= budget);
  CHECK(close(program(Checkpoint::within(budget))(there), program({})(in), 1e-9));
}

TEST_CASE("a pullback that runs apart from its forward pass keeps to the budget's schedule") {
  const Arrays in = inputs(2000, 16);
  const auto pulled = [&](Checkpoint checkpoint) {
    const auto [y, pullback] = vjp(recurrence({.checkpoint = checkpoint}), in);
    return pullback(y);
  };
  CHECK(close(pulled(Checkpoint::within(300'000)), pulled({}), 1e-9));
  CHECK_THROWS_WITH(pulled(Checkpoint::within(100)), WEFT_CONTAINS("needs at least"));
}

TEST_CASE("checkpoints copy a large carry that is only sliced and updated a few times at most") {
  constexpr std::int64_t kSteps = 20'011;
  const Arrays in = random_arrays({{f64, {kSteps + 4}}, {f64, {4}}, {i32, {}}}, 2);
  for (const Checkpoint checkpoint : some_checkpoints()) {
    const Flat echo = [&](const Arrays& x) {
      const auto step = [&](const Array& t, const Array& memory) {
        const Array sample = tanh(sum(dynamic_slice(memory, {t}, {4}) * x[1]));
        return dynamic_update_slice(memory, reshape(sample, {1}), {t + 4});
      };
      return Arrays{fori_loop(0, kSteps, step, x[0], {.checkpoint = checkpoint})};
    };
    CAPTURE(checkpoint.amount);
    const backends::Plan plan = plan_of(gradient(echo), in);
    CHECK(plan.arena_bytes < 12 * in[0].type().bytes());
    // The budget is below what the plain scan takes, so there a few segments each start from a
    // copy.
    if (checkpoint.kind == Checkpoint::Kind::kWithin) continue;
    for (const backends::LoopCopy& copy : plan.loop_copies) CHECK(copy.bytes < kSteps);
  }
}

TEST_CASE("recomputation repeats no effect") {
  const BackendScope scope(Backend::kInterpreter);
  constexpr int kSteps = 53;
  std::vector<int> seen;
  const auto loss = [&](Checkpoint checkpoint) {
    return [&seen, checkpoint](const Arrays& in) {
      const auto step = [&](const Array& i, const Array& h) {
        callback([&](const Array& at) { seen.push_back(at.item<int>()); }, i);
        return sin(matmul(h, in[0]));
      };
      return Arrays{fori_loop(0, kSteps, step, in[1], {.checkpoint = checkpoint})};
    };
  };
  std::vector<Flat> functions =
      ir::each(some_checkpoints(), [&](Checkpoint checkpoint) { return Flat(loss(checkpoint)); });
  functions.emplace_back(remat(Flat(loss({})), save_products()));
  for (const Flat& f : functions) {
    for (const Flat& derivative : {gradient(f), gradient(gradient(f))}) {
      seen.clear();
      derivative(inputs(1));
      CHECK(seen == ir::range(0, kSteps));
    }
  }
}

TEST_CASE("a mistaken checkpoint option says what to pass") {
  const auto run = [](Checkpoint checkpoint, const Operand& upper) {
    const auto step = [](const Array& /*i*/, const Array& x) { return x; };
    return fori_loop(0, upper, step, 1.0, {.checkpoint = checkpoint});
  };
  CHECK_THROWS_WITH(run(Checkpoint::every(0), 3), WEFT_CONTAINS("0 steps apart"));
  CHECK_THROWS_WITH(run(Checkpoint::within(-1), 3), WEFT_CONTAINS("the budget is -1"));
  CHECK_THROWS_WITH(run(Checkpoint::automatic(), Array(3)), WEFT_CONTAINS("Pass C++ integers"));
}

}  // namespace
}  // namespace weft::test
