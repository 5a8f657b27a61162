// Programs at the edge of what tiling and fission may do, and what those passes save.
#include <weft/weft.h>

#include <functional>
#include <utility>

#include "backends/src/cpu/cpu.h"
#include "backends/src/cpu/pipeline.h"
#include "backends/src/interpreter/interpreter.h"
#include "runtime/src/settings/settings.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

/// Compares with the interpreter, with the passes acting on every shape.
void check_eagerly(const Flat& f, const Arrays& inputs) {
  const Arrays want = jit(f, {.backend = Backend::kInterpreter})(inputs);
  backends::CompileOptions options = runtime::compile_options();
  options.eager_passes = true;
  const runtime::OptionsScope scope(options);
  CHECK(close(jit(f)(inputs), want, 1e-10));
}

/// Scans a batch of states `h` beside a `total` that is shared by the batch and starts non-zero.
void check_with_total(const std::function<Array(const Array& total, const Array& h)>& update) {
  const Flat f = [&](const Arrays& in) {
    const auto step = [&](const Arrays& carry, const Array& x) {
      const Array h = tanh(matmul(carry[0], in[2]) + x);
      return std::pair{Arrays{h, update(carry[1], h)}, none};
    };
    return scan(step, Arrays{in[0], in[1]}, in[3]).first;
  };
  check_eagerly(f,
                random_arrays({{f64, {11, 3}}, {f64, {3}}, {f64, {3, 3}}, {f64, {7, 11, 3}}}, 1));
}

TEST_CASE("Tiles count a loop's initial total once", "[passes]") {
  check_with_total([](const Array& total, const Array& h) { return total + sum(h, 0); });
  check_with_total([](const Array& total, const Array& h) { return sum(h, 0) - total; });
}

TEST_CASE("A sum across the batch is whole before anything but addition sees it", "[passes]") {
  check_with_total([](const Array& total, const Array& h) { return total + tanh(sum(h, 0)); });
  check_with_total([](const Array& total, const Array& h) { return total * sum(h, 0); });
  check_with_total([](const Array& total, const Array& h) { return total + sum(h, 0) + 1; });
  check_with_total([](const Array& total, const Array& h) { return total + max(h, 0); });
  check_with_total([](const Array& total, const Array& h) {
    return cond(sum(h) > 0, [&] { return total + sum(h, 0); }, [&] { return total; });
  });
}

TEST_CASE("Carries that depend only on each other run ahead of the step", "[passes]") {
  const Flat f = [](const Arrays& in) {
    const auto step = [&](const Arrays& c, None) {
      const Array h = tanh(matmul(c[2], in[0]) + exp(c[0] * 0.5));
      return std::pair{Arrays{0.8 * c[0] - 0.6 * c[1], 0.6 * c[0] + 0.8 * c[1], h}, none};
    };
    return scan(step, Arrays{in[1], in[2], in[3]}, none, {.length = 20}).first;
  };
  const Arrays in = random_arrays({{f64, {9, 9}}, {f64, {}}, {f64, {}}, {f64, {9}}}, 1);
  check_eagerly(f, in);
  const ir::GraphPtr split = backends::cpu::optimize(graph_of(f, in));
  const auto exps = find_all(*split, ir::ScalarOp::kExp);
  REQUIRE(exps.size() == 1);
  CHECK(find_all(*split, ir::Op::kScan).size() == 2);
  CHECK(std::ranges::any_of(split->equations,
                            [](const auto& e) { return e.is(ir::ScalarOp::kExp); }));
}

TEST_CASE("Lanes of a while loop are tiled only if each stops by itself", "[passes]") {
  const auto halve = [](const Array& x) {
    return while_loop([](const Array& y) { return sum(abs(y)) > 0.1; },
                      [](const Array& y) { return y / 2; }, x);
  };
  const Flat apart = [&](const Arrays& in) { return Arrays{vmap(halve)(in[0])}; };
  // It looks the same, but every lane goes on until all are done.
  const Flat together = [](const Arrays& in) {
    const auto step = [](const Arrays& s) {
      return Arrays{s[0] & (sum(abs(s[1]), 1) > 0.1), s[1] / 2};
    };
    return while_loop([](const Arrays& s) { return any(s[0]); }, step,
                      Arrays{ones({9}, boolean), in[0]});
  };
  const Arrays x = {random_array({f64, {9, 1}}, 3) * power(10, arange(9, f64))[{Slice{}, newaxis}]};
  check_eagerly(apart, x);
  check_eagerly(together, x);
  const ir::GraphPtr tiled = backends::cpu::optimize(graph_of(apart, x), {.eager_passes = true});
  CHECK_FALSE(find_all(*tiled, ir::Op::kScan).empty());
}

TEST_CASE("Deep products and large transposes are right in blocks of every size", "[passes]") {
  const Flat product = [](const Arrays& in) { return Arrays{matmul(in[0], transpose(in[1])) + 1}; };
  // Small integers add up exactly in any order, and integer products take the same paths.
  for (const std::int64_t terms : {1031, 8209}) {
    const Arrays x = random_arrays({{i32, {97, terms}}, {i32, {99, terms}}}, 4, -9, 9);
    const Array got = jit(product)(x)[0];
    for (const int row : {0, 50, 96}) CHECK(close(got[row], sum(x[0][row] * x[1], 1) + 1, 0));
  }
  const Array moved =
      jit([](const Array& x) { return transpose(x.reshape({1031, 523})); })(arange(1031 * 523));
  CHECK(close(moved, expand_dims(arange(523), 1) + 523 * arange(1031), 0));
}

TEST_CASE("Tiles do not cut an axis whose entries meet", "[passes]") {
  const Arrays x = random_arrays({{f64, {9, 5}}}, 2);
  check_eagerly([](const Arrays& in) { return Arrays{sum(square(in[0] - mean(in[0], 0)), 1)}; }, x);
  check_eagerly([](const Arrays& in) { return Arrays{sum(in[0] * flip(in[0], 0), 1)}; }, x);
  check_eagerly(
      [](const Arrays& in) {
        const Array y = softmax(in[0]);
        return Arrays{sum(matmul(y, transpose(y)), 1)};
      },
      x);
}

TEST_CASE("Fission leaves a running sum in the step if anything reads it", "[passes]") {
  const int reader = GENERATE(0, 1, 2, 3);
  const bool reverse = GENERATE(false, true);
  const Flat f = [&](const Arrays& in) {
    const auto step = [&](const Arrays& carry, const Array& x) {
      const Array h = tanh(carry[0] + x);
      const Array midway = carry[1] + einsum("i,j->ij", {h, x});
      const Array total = midway + einsum("i,j->ij", {x, h});
      return std::pair{Arrays{h, total}, sum(Arrays{h, carry[1], midway, total}[reader])};
    };
    const auto [carry, ys] = scan(step, Arrays{in[0], in[1]}, in[2], {.reverse = reverse});
    return Arrays{carry[1], ys};
  };
  check_eagerly(f, random_arrays({{f64, {4}}, {f64, {4, 4}}, {f64, {17, 4}}}, 3));
}

TEST_CASE("The passes add no axis to an array that has as many as it may", "[passes]") {
  const Shape ones(GENERATE(28, 29, 30), 1);
  const Flat f = [](const Arrays& in) {
    const auto step = [](const Array& c, const Array& x) {
      return std::pair{c * 0.5 + x, sum(tanh(c))};
    };
    return Arrays{sum(in[0]), softmax(in[0]), scan(step, in[1], in[2]).second};
  };
  check_eagerly(
      f, random_arrays(
             {{f64, ir::join(ones, Shape{40, 6})}, {f64, ir::join(ones, Shape{1, 2})}, {f64, {20}}},
             6));
}

TEST_CASE("A sort that is only partly read gives those ranks", "[passes]") {
  const Array x = random_array({GENERATE(f32, f64, i32, u8), {3, 200}}, 4, -20, 20);
  const Flat f = [](const Arrays& in) {
    return Arrays{top_k(in[0], 5).second, argsort(in[0][0])[Slice{2, 7}]};
  };
  check_eagerly(f, {x});
}

TEST_CASE("Schedules for 512-bit vectors are right on any processor", "[passes]") {
  const ir::Types types = {{f32, {37, 150}}, {f32, {83, 150}}, {f32, {70, 3}}};
  const ir::GraphPtr graph = ir::build_graph(types, [](const Arrays& in) {
    return Arrays{softmax(matmul(in[0], transpose(in[1]))), max(in[0], 0), exp(transpose(in[1])),
                  in[2] - mean(in[2], 1, true)};
  });
  const backends::CompileOptions options = runtime::compile_options();
  const backends::Machine wide{64, 32, backends::cpu::host_machine(options.isa).has_fma};
  const Arrays inputs = random_arrays(types, 7, -0.5, 0.5);
  const Arrays outputs = ir::each(graph->result_types(), ir::allocate);
  backends::cpu::compile(backends::cpu::lower(graph, {}, wide, options), options)
      ->run(ir::each(ir::join(inputs, outputs), ir::data_of));
  CHECK(close(outputs, backends::interpret(*graph, inputs)));
}

TEST_CASE("What passes between the ops of a tiled region takes little memory", "[passes]") {
  const runtime::OptionsScope scope({.threads = 2});
  const auto scratch = [](const Flat& f, const ir::Types& types) {
    return jit(f).compile(random_arrays(types, 5)).scratch_bytes();
  };
  constexpr std::int64_t kScoreBytes = std::int64_t{4} * 1024 * 1024 * 4;
  const Flat attend = [](const Arrays& in) {
    const Array scores = matmul(in[0], swapaxes(in[0], 1, 2));
    const Array dropped = random::bernoulli(in[1], 0.1, scores.shape());
    return Arrays{matmul(softmax(where(dropped, 0, scores)), in[0])};
  };
  CHECK(scratch(attend, {{f32, {4, 1024, 16}}, {DType::kKey, {}}}) < kScoreBytes / 8);

  const Flat squared_norms = [](const Arrays& in) {
    const auto of_one = [&](const Array& x) {
      const Array g = grad([&](const Array& w) { return sum(tanh(matmul(x, w))); })(in[0]);
      return vdot(g, g);
    };
    return Arrays{vmap(of_one)(in[1])};
  };
  constexpr std::int64_t kGradientBytes = std::int64_t{64} * 256 * 256 * 4;
  CHECK(scratch(squared_norms, {{f32, {256, 256}}, {f32, {64, 256}}}) < kGradientBytes / 16);
}

}  // namespace
}  // namespace weft::test
