// What is planned for many threads, and that no result depends on how many there are.
#include <weft/weft.h>

#include <regex>
#include <string>

#include <sstream>
#include "runtime/src/settings/settings.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

backends::CompileOptions with_threads(int threads) {
  backends::CompileOptions options = runtime::compile_options();
  options.threads = threads;
  return options;
}

/// The most tasks that any step has in a plan for 64 threads, with the workers of the loops around.
std::int64_t most_tasks(const Flat& f, const Arrays& in) {
  const runtime::OptionsScope scope(with_threads(64));
  std::istringstream plan(jit(f).compile(in).plan());
  std::vector<std::int64_t> around = {1};
  std::int64_t most = 1;
  for (std::string line; std::getline(plan, line);) {
    std::smatch number;
    around.resize(line.find_first_not_of(' ') / 2 + 1, around.back());
    const bool is_shared = std::regex_search(line, number, std::regex("(\\d+) (tasks|workers)"));
    around.push_back(around.back() * (is_shared ? std::stoll(number[1]) : 1));
    most = std::max(most, around.back());
  }
  return most;
}

Arrays fill_rows(const Arrays& in) {
  const auto fill = [](const Array& length, const Array& row) {
    const auto goes_on = [&](const Arrays& state) { return state[0] < length; };
    const auto step = [](const Arrays& state) {
      return Arrays{state[0] + 1, scatter_set(state[1], state[0], sin(astype(state[0], f32)))};
    };
    return while_loop(goes_on, step, Arrays{zeros({}, i32), row})[1];
  };
  return {vmap(fill)(in[0], in[1])};
}

Arrays attend_twice(const Arrays& in) {
  const auto loss = [](const Array& weights, const Array& batch) {
    const auto layer = [&](const Array& x) {
      const Array y = layer_norm(matmul(x, weights), weights[0], weights[1]);
      return matmul(softmax(matmul(y, transpose(y))), y);
    };
    return mean(square(vmap(layer)(batch)));
  };
  return {grad(loss)(in[0], in[1])};
}

struct Sample {
  const char* name;
  Flat f;
  std::vector<Type> types;
};

std::vector<Sample> samples() {
  const auto on_one = [](auto f) { return [f](const Arrays& in) { return Arrays{f(in[0])}; }; };
  const auto count = [](const Arrays& in) {
    return Arrays{scatter_add(zeros({30}), in[0], in[1])};
  };
  return {{"product", on_one([](const Array& x) { return matmul(x, x); }), {{f32, {1024, 1024}}}},
          {"max", on_one([](const Array& x) { return max(x); }), {{f32, {1000003}}}},
          {"sum", on_one([](const Array& x) { return sum(x); }), {{f32, {1000003}}}},
          {"sort", on_one([](const Array& x) { return sort(x); }), {{f32, {1000000}}}},
          {"cumsum", on_one([](const Array& x) { return cumsum(x); }), {{f64, {1200007}}}},
          {"histogram", count, {{i32, {1000003}}, {f32, {1000003}}}},
          {"while in place", fill_rows, {{i32, {10000}}, {f32, {10000, 600}}}},
          {"nested tiles", attend_twice, {{f32, {64, 64}}, {f32, {6, 512, 64}}}}};
}

TEST_CASE("large ops plan at least 32 tasks for 64 threads") {
  for (const auto& [name, f, types] : samples()) {
    INFO(name);
    CHECK(most_tasks(f, ir::each(types, [](const Type& t) { return zeros(t.shape, t.dtype); })) >=
          32);
  }
}

TEST_CASE("results have the same bits on 1, 3, 16 and 64 threads") {
  for (const auto& [name, f, types] : samples()) {
    const Arrays in = ir::each(types, [](const Type& t) {
      const Array x = random::uniform(random::key(1), t.shape, f32);
      return astype(t.dtype == i32 ? x * 30 : x - 0.4, t.dtype);
    });
    Arrays first;
    for (const int threads : {1, 3, 16, 64}) {
      INFO(name << " on " << threads);
      const runtime::OptionsScope scope(with_threads(threads));
      const Arrays out = jit(f)(in);
      if (first.empty()) first = out;
      CHECK(all(out[0] == first[0]).item<bool>());
    }
    if (name != std::string("nested tiles"))
      CHECK(allclose(first[0], f(in)[0], 1e-4, 1e-2).item<bool>());
  }
}

TEST_CASE("three tiles of a product do not leave one of two threads idle") {
  const runtime::OptionsScope scope({.threads = 2});
  const Array a = zeros({768, 768}, f64);
  const std::string plan = jit([](const Array& x) { return matmul(x, x); }).compile(a).plan();
  CHECK_THAT(plan, !WEFT_CONTAINS("3 trips on 2 workers") && WEFT_CONTAINS("tasks"));
}

Arrays recurrent_gradient(const Arrays& in) {
  const auto loss = [&](const Arrays& weights) {
    const auto step = [&](const Array& h, const Array& x) {
      const Array next = tanh(matmul(h, weights[0]) + matmul(x, weights[1]));
      return std::pair{next, next[0]};
    };
    return mean(square(scan(step, zeros({48}), in[2]).second));
  };
  return grad(loss)(Arrays{in[0], in[1]});
}

TEST_CASE("a long scan's products run beside its recurrence, and give the same bits") {
  const std::int64_t steps = GENERATE(1280, 1543);
  const Arrays in =
      random_arrays({{f32, {48, 48}}, {f32, {30, 48}}, {f32, {steps, 30}}}, 1, -0.2, 0.2);
  const Arrays expected = jit(recurrent_gradient, {.backend = Backend::kInterpreter})(in);
  Arrays first;
  for (const int threads : {1, 2, 64}) {
    const runtime::OptionsScope scope(with_threads(threads));
    const std::string plan = jit(recurrent_gradient).compile(in).plan();
    CHECK((plan.find("a trip behind") != std::string::npos) == (threads > 1));
    const Arrays out = jit(recurrent_gradient)(in);
    if (first.empty()) first = out;
    CHECK(close(out, first, 0));
  }
  CHECK(close(first, expected, 1e-4));
}

TEST_CASE("work that the next trip waits for does not fall behind") {
  const Flat f = [](const Arrays& in) {
    const auto round = [&](const Array& w, const Array& xs) {
      const auto step = [&](const Array& h, const Array& x) {
        const Array next = tanh(matmul(h, w) + x);
        return std::pair{next, next};
      };
      const Array hs = scan(step, zeros({48}), xs).second;
      return std::pair{w + 1e-3 * matmul(transpose(hs), hs), sum(hs)};
    };
    return tree::leaves(scan(round, in[0], in[1]));
  };
  const Arrays in = random_arrays({{f32, {48, 48}}, {f32, {5, 200, 48}}}, 1, -0.2, 0.2);
  const runtime::OptionsScope scope(with_threads(2));
  CHECK_THAT(jit(f).compile(in).plan(), !WEFT_CONTAINS("a trip behind"));
  CHECK(close(jit(f)(in), jit(f, {.backend = Backend::kInterpreter})(in), 1e-4));
}

}  // namespace
}  // namespace weft::test
