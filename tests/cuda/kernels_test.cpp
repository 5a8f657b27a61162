// Generated kernels against the CPU's, at the sizes where each way of running a step begins.
#include <weft/weft.h>

#include <cmath>
#include <string>

#include "backends/src/cuda/codegen/device_plan.h"
#include "backends/src/plan/routines.h"
#include "backends/src/plan/steps.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/cuda.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

using backends::cuda::DeviceKernel;
using backends::cuda::DevicePlan;

DevicePlan plan_of(const Flat& f, const Arrays& inputs) {
  return backends::cuda::plan_for_device(graph_of(f, inputs), {}, {});
}

/// Checks the results, and returns the plan.
DevicePlan check_on_gpu(const Flat& f, const Arrays& inputs, double tolerance = 2e-5) {
  const Arrays got = jit(f)(to_device(inputs, cuda_device()));
  CHECK(close(to_device(got, Device::cpu()), jit(f)(inputs), tolerance));
  return plan_of(f, inputs);
}

template <class Action>
std::vector<Action> steps_of(const DevicePlan& device) {
  std::vector<Action> found;
  backends::for_each_step(device.plan.main, [&](const backends::Step& step) {
    if (const auto* action = std::get_if<Action>(&step.action)) found.push_back(*action);
  });
  return found;
}

std::int64_t most_blocks(const DevicePlan& device) {
  return std::ranges::max(device.kernels, {}, &DeviceKernel::blocks).blocks;
}

bool mentions(const DeviceKernel& kernel, const char* text) {
  return kernel.source.find(text) != std::string::npos;
}

TEST_CASE("Elementwise kernels move whole vectors where those are aligned", "[cuda]") {
  const Flat f = [](const Arrays& in) {
    return Arrays{in[0] * in[1] + in[2][Slice{1, 129}].astype(f32)};
  };
  const DevicePlan plan =
      check_on_gpu(f, random_arrays({{f32, {130, 128}}, {f32, {130, 1}}, {bf16, {130}}}, 1), 0);
  REQUIRE(plan.kernels.size() == 1);
  CHECK(mentions(plan.kernels[0], "Vector<f32, "));
  CHECK_FALSE(mentions(plan.kernels[0], "Vector<u16"));

  const Flat shifted = [](const Arrays& in) {
    return Arrays{concatenate({in[0][Slice{0, 1}], in[0] + 1}),
                  transpose(in[0].reshape({160, 112}))};
  };
  check_on_gpu(shifted, random_arrays({{f32, {160 * 112}}}, 2), 0);
}

TEST_CASE("A vectorised kernel over more than 2^32 elements counts in 64 bits", "[gpu-plan]") {
  const auto counts_in_32_bits = [](std::int64_t elements) {
    const ir::GraphPtr graph = ir::build_graph(
        ir::Types(2, {u8, {elements}}), [](const Arrays& in) { return Arrays{in[0] ^ in[1]}; });
    return mentions(backends::cuda::plan_for_device(graph, {}, {}).kernels.at(0), "(u32)");
  };
  CHECK(counts_in_32_bits(1 << 20));
  CHECK_FALSE(counts_in_32_bits((std::int64_t{1} << 32) + 8));
}

TEST_CASE("A GPU's random numbers have the CPU's bits", "[cuda]") {
  const Flat f = [](const Arrays& in) {
    const Array philox = random::key(7, random::Generator::kPhilox);
    return Arrays{random::bits(in[0], {1001}), random::uniform(in[0], {77}, bf16),
                  random::bits(philox, {1001}), random::randint(in[0], {99}, -5, 100'000)};
  };
  check_on_gpu(f, {random::key(3)}, 0);
}

TEST_CASE("Softmax and layer norm are one kernel, forwards and backwards", "[cuda]") {
  const Arrays x = random_arrays({{f32, {96, 300}}, {f32, {96, 300}}, {f32, {300}}}, 3);
  const auto passes = [&](const auto& layer) {
    const Flat forwards = [&](const Arrays& in) { return Arrays{layer(in[0], in[2])}; };
    const Flat backwards = [&](const Arrays& in) {
      return Arrays{grad([&](const Array& a) { return sum(layer(a, in[2]) * in[1]); })(in[0])};
    };
    for (const Flat& f : {forwards, backwards}) {
      const DevicePlan plan = check_on_gpu(f, x);
      CHECK(plan.plan.main.size() == 1);
      CHECK(plan.plan.arena_bytes == 0);
      CHECK(most_blocks(plan) >= 16);
    }
  };
  passes([](const Array& a, const Array& /*scale*/) { return softmax(a); });
  passes([](const Array& a, const Array& scale) { return layer_norm(a, scale, 0); });
}

TEST_CASE("A reduction to few results is spread over the card, and does not drift", "[cuda]") {
  constexpr std::int64_t kPrime = 600'011;
  const Flat total = [](const Arrays& in) { return Arrays{sum(in[0]), argmax(in[0])}; };
  CHECK(most_blocks(check_on_gpu(total, random_arrays({{f32, {kPrime}}}, 4, 0, 1), 1e-6)) >= 128);

  const Flat columns = [](const Arrays& in) { return Arrays{sum(in[0], 0), max(in[0], 1)}; };
  CHECK(most_blocks(check_on_gpu(columns, random_arrays({{f32, {30'011, 19}}}, 5, 0, 1), 1e-6)) >=
        64);
}

TEST_CASE("A thread's long sum counts each term once, whatever is left over", "[cuda]") {
  const Flat f = [](const Arrays& in) {
    return Arrays{sum(in[0], 1), sum(in[1], 0), sum(in[2], 1)};
  };
  check_on_gpu(
      f, random_arrays({{i32, {9, 9001}}, {i32, {1100, 40}}, {i32, {3, 12'288}}}, 16, 1, 999), 0);
}

TEST_CASE("A GPU's sort is stable, puts NaN last and uses the whole card", "[cuda]") {
  const Flat f = [](const Arrays& in) { return Arrays{argsort(in[0]), argsort(in[1], 0)}; };
  Arrays x = random_arrays({{f32, {4099}}, {u8, {200, 3}}}, 6, -20, 20);
  x[0] = where(x[0] > 19, NAN, round(x[0]));  // with ties, and zeros of both signs
  const DevicePlan plan = check_on_gpu(f, x, 0);
  CHECK(most_blocks(plan) >= 16);
}

TEST_CASE("A long associative scan takes few steps, in either direction", "[cuda]") {
  const Flat f = [](const Arrays& in) {
    const auto compose = [](const Arrays& a, const Arrays& b) {
      return Arrays{a[0] * b[0], a[1] * b[0] + b[1]};
    };
    return ir::join(associative_scan(compose, Arrays{in[0], in[1]}, {.reverse = true}),
                    Arrays{cumsum(in[2])});
  };
  const DevicePlan plan = check_on_gpu(
      f, random_arrays({{f32, {1031, 3}}, {f32, {1031, 3}}, {i32, {200'003}}}, 7, -1, 1));
  CHECK(most_blocks(plan) >= 16);
  for (const DeviceKernel& kernel : plan.kernels) CHECK_FALSE(mentions(kernel, "< 200003; ++trip"));
}

TEST_CASE("Colliding windows of a scatter are applied in order, without atomics", "[cuda]") {
  const Flat f = [](const Arrays& in) {
    return Arrays{scatter_add(in[0], in[1], in[2]), scatter_set(in[0], in[1], in[2])};
  };
  for (const std::int64_t windows : {40, 700}) {
    const Arrays x = {random_array({f32, {50, 5}}, 8), random_array({i32, {windows}}, 9, -60, 60),
                      random_array({f32, {windows, 5}}, 10)};
    check_on_gpu(f, x);
  }

  const Flat overlapping = [](const Arrays& in) {
    const auto read = [&](const Array& x) {
      return sum(square(vmap([&](const Array& i) { return dynamic_slice(x, {i}, {33}); })(in[1])));
    };
    return Arrays{grad(read)(in[0])};
  };
  for (const std::int64_t windows : {5, 30}) {
    check_on_gpu(overlapping,
                 {random_array({f32, {90}}, 11), random_array({i32, {windows}}, 12, 0, 80)});
  }
}

TEST_CASE("cuBLAS takes transposed and batched factors where they lie", "[cuda]") {
  for (const char* spec : {"bik,bkj->bij", "bki,bjk->bji", "ibk,kbj->ibj"}) {
    const Flat f = [&](const Arrays& in) { return Arrays{einsum(spec, in[0], in[1])}; };
    const std::string letters = spec;
    const auto shape = [&](std::size_t first) {
      Shape lengths;
      for (const char c : letters.substr(first, 3)) {
        lengths.push_back(c == 'b' ? 3 : c == 'i' ? 120 : c == 'j' ? 100 : 132);
      }
      return lengths;
    };
    const DevicePlan plan =
        check_on_gpu(f, random_arrays({{f32, shape(0)}, {f32, shape(4)}}, 13), 2e-4);
    CHECK(plan.kernels.empty());
    CHECK(steps_of<backends::LibraryCall>(plan).size() == 1);
  }
}

TEST_CASE("Half-precision factors reach cuBLAS without being widened", "[cuda]") {
  const Flat f = [](const Arrays& in) {
    return Arrays{matmul(in[0].astype(f32), in[1].astype(f32))};
  };
  const DevicePlan plan =
      check_on_gpu(f, random_arrays({{bf16, {200, 152}}, {bf16, {152, 160}}}, 14), 2e-4);
  REQUIRE(steps_of<backends::LibraryCall>(plan).size() == 1);
  CHECK(backends::Gemm::of(steps_of<backends::LibraryCall>(plan)[0]).factors == bf16);
  CHECK(plan.kernels.empty());
}

TEST_CASE("cuBLAS gets aligned rows, whatever the shapes", "[cuda]") {
  const Flat f = [](const Arrays& in) { return Arrays{matmul(tanh(matmul(in[0], in[1])), in[2])}; };
  const DevicePlan plan = check_on_gpu(
      f, random_arrays({{f32, {171, 163}}, {f32, {163, 157}}, {f32, {157, 161}}}, 14, -0.2, 0.2),
      2e-4);
  REQUIRE(steps_of<backends::LibraryCall>(plan).size() == 2);
  for (const backends::LibraryCall& call : steps_of<backends::LibraryCall>(plan)) {
    const backends::Gemm gemm = backends::Gemm::of(call);
    for (const auto& matrix : {gemm.a, gemm.b, gemm.c}) CHECK(matrix.leading % 4 == 0);
  }
}

TEST_CASE("A product is mended wherever a NaN met a zero", "[cuda]") {
  const Flat f = [](const Arrays& in) {
    const auto loss = [&](const Array& w) { return sum(where(in[2], matmul(in[0], w), 0)); };
    return Arrays{grad(loss)(in[1])};
  };
  Arrays x = random_arrays({{f32, {120, 300}}, {f32, {300, 140}}}, 17);
  const Array row = arange(120).reshape({120, 1});
  x[0] = where((row == 7) & ((arange(300) == 5) | (arange(300) == 299)), GENERATE(NAN, INFINITY),
               x[0]);
  x.push_back(row != 7);
  CHECK(all(isfinite(f(x)[0])).item<bool>());
  CHECK(mentions(check_on_gpu(f, x, 2e-4).kernels.back(), "__syncthreads_or"));
}

TEST_CASE("A row is read in vectors, and stays in registers", "[cuda]") {
  const Flat f = [](const Arrays& in) {
    return grad([&](const Arrays& x) { return sum(layer_norm(x[0], x[1], x[2]) * in[3]); })(
        ir::sublist(in, 0, 3));
  };
  for (const std::int64_t width : {264, 777}) {
    check_on_gpu(f,
                 random_arrays(
                     {{f32, {3, 40, width}}, {bf16, {width}}, {bf16, {width}}, {f32, {width}}}, 18),
                 1e-2);
  }
  const ir::GraphPtr norm =
      ir::build_graph({{bf16, {8, 1024, 768}}, {bf16, {768}}},
                      [](const Arrays& in) { return Arrays{layer_norm(in[0], in[1], 0)}; });
  const DevicePlan plan = backends::cuda::plan_for_device(norm, {}, {});
  REQUIRE(plan.kernels.size() == 1);
  CHECK(plan.kernels[0].threads == 32);
  CHECK(mentions(plan.kernels[0], "Vector<u16, 8>"));
  CHECK(mentions(plan.kernels[0], "u8 row0["));
  CHECK_FALSE(mentions(plan.kernels[0], "u8 exchange["));
}

TEST_CASE("A long row's peak and sum take one pass", "[cuda]") {
  constexpr std::int64_t kClasses = 20'011;
  const Flat f = [](const Arrays& in) {
    const auto losses = [&](const Array& logits) { return cross_entropy(logits, in[1]); };
    return Arrays{losses(in[0]), grad([&](const Array& x) { return sum(losses(x)); })(in[0])};
  };
  const Array row = arange(40).reshape({40, 1}), column = arange(kClasses);
  Array logits = random_array({f32, {40, kClasses}}, 19, -9, 9);
  logits = where((row == 1) & (column < 15'000), -INFINITY, logits);
  logits = where((row == 2) & (column == 18'002), 60, logits);
  logits = where(row == 3, column * 0.01, where(row == 4, -INFINITY, logits));
  const DevicePlan plan = check_on_gpu(f, {logits, arange(40) + 18'000});
  CHECK(plan.plan.arena_bytes < kClasses * 4);
  CHECK(std::ranges::any_of(plan.kernels, [](const DeviceKernel& kernel) {
    return mentions(kernel, "((u64*)exchange)");  // a peak with its sum
  }));
}

TEST_CASE("top_k sorts little of a long row, and keeps ties in order", "[cuda]") {
  const Flat f = [](const Arrays& in) {
    const auto [values, positions] = top_k(in[0], 5);
    return Arrays{values, positions, argsort(in[1], 0)[Slice{1, 4}]};
  };
  Arrays x = random_arrays({{f32, {2, 5003}}, {i8, {999, 2}}}, 20, -99, 99);
  x[0] = where(x[0] > 98.95, NAN, round(x[0]));
  const ir::GraphPtr passed = backends::cuda::optimize_for_device(graph_of(f, x), {});
  check_on_gpu(f, x, 0);
  CHECK(largest_value(*passed) < 8 * x[0].size());  // ranking a run by counting would take 64
}

TEST_CASE("The gradient of an associative scan takes few steps", "[cuda]") {
  const bool reverse = GENERATE(false, true);
  const auto gradient = [reverse](const Arrays& in) {
    const auto loss = [&](const Arrays& x) {
      const auto compose = [&](const Arrays& a, const Arrays& b) {
        return Arrays{matmul(b[0], a[0]), matmul(b[0], a[1]) + b[1]};
      };
      return sum(square(associative_scan(compose, x, {.reverse = reverse})[1]));
    };
    return grad(loss)(in);
  };
  const Arrays x = random_arrays({{f32, {2, 301, 2, 2}}, {f32, {2, 301, 2}}}, 21, -0.6, 0.6);
  const Flat batched = [&](const Arrays& in) { return vmap(gradient)(in); };
  const Flat first = [&](const Arrays& in) { return gradient({in[0][0], in[1][0]}); };
  for (const Flat& f : {first, batched}) {
    check_on_gpu(f, x, 1e-4);
    const ir::GraphPtr passed = backends::cuda::optimize_for_device(graph_of(f, x), {});
    for (const ir::Equation* scan : find_all(*passed, ir::Op::kScan))
      CHECK(scan->as<ir::ScanAttrs>().length <= 64);
  }
}

TEST_CASE("A long running sum of a half type does not stall on a GPU", "[cuda]") {
  const Flat f = [](const Arrays& in) {
    return Arrays{associative_scan([](const Array& a, const Array& b) { return a + b; }, in[0])};
  };
  check_on_gpu(f, {full({5000}, 3, bf16)}, 0);
}

/// A recurrence on each row of in[0], through the weights in[1].
Flat recurrence(std::int64_t steps) {
  return [steps](const Arrays& in) {
    const auto run = [&](const Array& start) {
      const auto step = [&](const Array& h, None) {
        return std::pair{tanh(matmul(h, in[1])), none};
      };
      return scan(step, start, none, {.length = steps}).first;
    };
    return Arrays{vmap(run)(in[0])};
  };
}

TEST_CASE("A loop runs on a thread or a block for each example, or from the host if it is wide",
          "[cuda]") {
  const auto plan = [](std::int64_t examples, std::int64_t width, std::int64_t steps) {
    return check_on_gpu(
        recurrence(steps),
        random_arrays({{f32, {examples, width}}, {f32, {width, width}}}, 15, -0.1, 0.1));
  };
  const DevicePlan threads = plan(200, 2, 50);
  CHECK(steps_of<backends::Loop>(threads).empty());
  CHECK(
      std::ranges::none_of(threads.kernels, [](auto& k) { return mentions(k, "__syncthreads"); }));

  const DevicePlan blocks = plan(6, 64, 20);
  CHECK(steps_of<backends::Loop>(blocks).empty());
  CHECK(most_blocks(blocks) == 6);

  const DevicePlan host = plan(8, 1024, 2);
  CHECK(steps_of<backends::Loop>(host).size() == 1);
  CHECK(steps_of<backends::LibraryCall>(host).size() == 1);
}

TEST_CASE("Examples that stop at different times each get a thread", "[cuda]") {
  const Flat collatz = [](const Arrays& in) {
    const auto count = [](const Array& start) {
      const auto step = [](const Arrays& s) {
        return Arrays{where(remainder(s[0], 2) == 0, floor_divide(s[0], 2), 3 * s[0] + 1),
                      s[1] + 1};
      };
      return while_loop([](const Arrays& s) { return s[0] > 1; }, step, Arrays{start, 0})[1];
    };
    return Arrays{vmap(count)(in[0])};
  };
  const DevicePlan plan = check_on_gpu(collatz, {arange(2000)});
  CHECK(steps_of<backends::While>(plan).empty());
  CHECK(most_blocks(plan) > 32);
}

TEST_CASE("A loop that is too large for a kernel is not launched example by example",
          "[gpu-plan]") {
  const Flat f = [](const Arrays& in) {
    const auto step = [](const Arrays& carry, None) {
      Arrays next = carry;
      for (std::size_t i = 0; i < next.size(); ++i)
        next[i] = carry[i] * carry[(i + 1) % next.size()];
      return std::pair{next, none};
    };
    return scan(step, in, none, {.length = 7}).first;
  };
  const auto loops = steps_of<backends::Loop>(plan_of(f, Arrays(300, zeros({5000}))));
  REQUIRE(loops.size() == 1);
  CHECK(loops[0].trips == 7);
}

TEST_CASE("A softmax over many long rows is one kernel", "[gpu-plan]") {
  const ir::GraphPtr graph = ir::build_graph(
      {{bf16, {100'000, 50'257}}}, [](const Arrays& in) { return Arrays{softmax(in[0])}; });
  CHECK(backends::cuda::plan_for_device(graph, {}, {}).plan.main.size() == 1);
}

TEST_CASE("Attention's scratch is linear in the length of the sequence", "[gpu-plan]") {
  const Flat f = [](const Arrays& in) {
    return grad([](const Arrays& x) { return sum(square(attention(x[0], x[1], x[2], true))); })(in);
  };
  const auto scratch = [&](std::int64_t length) {
    return plan_of(f, Arrays(3, zeros({length, 2, 16}))).plan.arena_bytes;
  };
  CHECK(scratch(16384) <= 9 * scratch(2048));
}

TEST_CASE("On a card with a watchdog, a very long loop runs in pieces", "[cuda]") {
  if (emulated_device() == nullptr) return;
  const std::int64_t steps = GENERATE(1'000'000, 1'000'003);
  const auto f = jit([](const Array& xs) {
    const auto step = [](const Array& h, const Array& x) { return std::pair{h * 3 + x, h}; };
    return scan(step, zeros({}, i32), xs, {.reverse = true});
  });
  const Array xs = random_array({i32, {steps}}, 1, -9, 9);
  const auto kernels_on = [&](Device device) {
    const Array there = to_device(xs, device);
    const auto run = [&] { CHECK(close(tree::leaves(f(there)), tree::leaves(f(xs)), 0)); };
    return count_requests(run).value_or(emulator::Counts()).kernels;
  };
  const std::int64_t whole = kernels_on(Device::cuda(0));
  const std::int64_t in_pieces = kernels_on(Device::cuda(1));
  CHECK(in_pieces > whole);
  CHECK(in_pieces < 50);
}

}  // namespace
}  // namespace weft::test
