// A C++ number keeps every digit until it meets an array, wherever it goes on the way.
#include <weft/weft.h>

#include <cmath>
#include <complex>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/cuda.h"

namespace weft {
namespace {

using test::close;
using Binary = std::function<Array(const Array&, const Array&)>;

Array product(const Array& x, const Array& c) { return x * c; }

/// Each of these gives what `f` gives.
std::map<std::string, Binary> ways_to_call(const Binary& f) {
  const auto rule = [f](const Array& x, const Array& c, const Array& dx, const Array&) {
    return std::pair{f(x, c), dx};
  };
  return {
      {"a helper", f},
      {"jit", jit(f)},
      {"jit of jit", jit(Binary(jit(f)))},
      {"remat", remat(f)},
      {"checked", checked(f)},
      {"custom_jvp", custom_jvp(f, rule)},
      {"vmap", vmap(f, {.in_axes = {0, none}})},
      {"vmap in chunks", vmap(f, {.in_axes = {0, none}, .chunk_size = 2})},
      {"cond", [f](const Array& x, const Array& c) { return cond(sum(x) > 0, f, f, x, c); }},
      {"vjp", [f](const Array& x, const Array& c) { return vjp(f, x, c).first; }},
      {"trace", [f](const Array& x, const Array& c) { return trace(f, x, c)(x, c)[0]; }},
      {"a carry",
       [f](const Array& x, const Array& c) {
         const auto step = [&](const Array& kept, None) { return std::pair{kept, f(x, kept)}; };
         return scan(step, c, none, {.length = 1}).second[0];
       }},
  };
}

TEST_CASE("a number that is passed on gives what the literal gives") {
  const DType dtype = GENERATE(f64, f32, bf16, f16);
  const Array x = array({1.0, 3.0, 7.0}).astype(dtype);
  const Binary f = [](const Array& x, const Array& dt) { return x * (dt / 2) + dt; };
  for (const auto& [name, call] : ways_to_call(f)) {
    INFO(name << " on " << dtype);
    CHECK(close(call(x, 0.1), x * 0.05 + 0.1, 0));
  }
}

TEST_CASE("numbers keep their digits on a GPU", "[cuda]") {
  const Array x = to_device(ones({3}, f64), test::cuda_device());
  const auto f = jit([](const Array& x, const Array& dt) { return std::pair{x * dt, dt / 2}; });
  const auto [scaled, half] = f(x, 0.1);
  CHECK(scaled.to_vector<double>() == std::vector(3, 0.1));
  CHECK((x * half).to_vector<double>() == std::vector(3, 0.05));
}

TEST_CASE("if no array decides, a number has its default dtype") {
  const auto same = jit([](const Array& x) { return x; });
  CHECK(same(0.1).dtype() == f32);
  CHECK(same(1).dtype() == i32);
  CHECK(same(std::int64_t{1}).dtype() == i64);
  CHECK(same(std::uint16_t{1}).dtype() == u16);
  CHECK(same(std::complex(0.1, 0.2)).dtype() == c64);
  CHECK(grad([](const Array& x) { return x * x; })(0.1).dtype() == f32);
  CHECK(jit(product)(std::int64_t{100000}, std::int64_t{100000}).item<double>() == 1e10);
  CHECK((full({}, 0.1) * ones({}, f64)).item<double>() == 0.1F);
  CHECK(trace(product, 0.1, 0.1).argument_types() == std::vector<Type>(2, {f32, {}}));
}

TEST_CASE("numbers that are chosen or joined keep their digits") {
  const Array one = ones({}, f64);
  const Array mask = array({true, false});
  const auto check = [](const std::function<Array()>& f, const std::vector<double>& want) {
    CHECK(f().to_vector<double>() == want);
    CHECK(jit(f)().to_vector<double>() == want);
  };
  check([&] { return stack({one, 0.1}); }, {1, 0.1});
  check([&] { return concatenate({ravel(one), reshape(0.1, {1})}); }, {1, 0.1});
  check([&] { return einsum(",->", one, 0.1); }, {0.1});
  check([&] { return stack({0.1, 0.2}) * one; }, {0.1, 0.2});
  check([&] { return where(mask, 0.1, 0.2) * 2 * one; }, {0.2, 0.4});
  check([&] { return cond(mask[0], [] { return 0.1; }, [&] { return one * 1; }); }, {0.1});
  check([&] { return cond(mask[1], [] { return 1; }, [] { return 0.1; }) * one; }, {0.1});
  check([&] { return one * (Array(1700000010.25) - Array(1700000010.0)); }, {0.25});
  CHECK((full({}, 1, c128) * Array(std::complex(0.1, 0.2))).item<std::complex<double>>() ==
        std::complex(0.1, 0.2));
}

TEST_CASE("a carry that starts as a number takes the dtype that its step gives it") {
  const auto add = [](const Array& total, const Array& x) { return std::pair{total + x, none}; };
  CHECK(scan(add, 0.1, array({1.0, 2.0})).first.item<double>() == 0.1 + 1 + 2);
  CHECK(close(scan(add, 0, array({0.5F, 0.25F})).first, full({}, 0.75), 0));
  CHECK(scan(add, 0.0, ones({2}, bf16)).first.dtype() == bf16);
  CHECK(scan(add, 0, full({2}, 200, u8)).first.item<int>() == 400);

  // The time meets no array, and the state learns its dtype only from the time's neighbour.
  using State = std::tuple<Array, Array, Array>;
  const Array rate = full({}, 2, f64);
  const auto step = [&](const State& s) {
    const auto& [t, x, before] = s;
    return State{t + 0.1, x + rate * t, x};
  };
  const auto more = [](const State& s) { return std::get<0>(s) < 0.25; };
  const auto [t, x, before] = while_loop(more, step, State{0.0, 0.0, 0});
  CHECK((rate * t).item<double>() == 2 * (0.1 + 0.1 + 0.1));
  CHECK(x.item<double>() == 2 * 0.1 + 2 * 0.2);
  CHECK(close(before, full({}, 0.2, f64), 0));

  const auto at_time = [](const Array& i, const Array& total) { return total + i * 0.1; };
  CHECK(fori_loop(0, 2, at_time, rate).item<double>() == 2.1);
  CHECK(
      fori_loop(0, 2, [](const Array&, const Array&) { return 0.1; }, rate).item<double>() == 0.1);
}

TEST_CASE("nested loops whose carries start as numbers are not traced twice at each level") {
  int traces = 0;
  const std::function<Array(int, const Array&)> nest = [&](int depth, const Array& x) {
    const auto step = [&](const Array&, const Array& c) { return nest(depth - 1, sin(c) + x); };
    traces += depth == 0 ? 1 : 0;
    return depth == 0 ? x : x + fori_loop(0, 1, step, 0.0);
  };
  CHECK(close(nest(12, ones({})), full({}, 13.0)));
  CHECK(traces <= 2);
}

TEST_CASE("numbers keep their digits when they are moved or reduced") {
  const Array one = ones({}, f64);
  const Array pair = stack({0.1, 0.2});
  for (const Array& x : {pair[0], flip(pair)[1], sort(pair)[0], min(pair), roll(pair, 1)[1],
                         transpose(tile(pair, {2, 1}))[{0, 1}], unstack(pair)[0]}) {
    CHECK((x * one).item<double>() == 0.1);
  }
  CHECK((sum(pair) * one).item<double>() == 0.1 + 0.2);
  CHECK(close(mean(pair) * one, 0.15 * one, 1e-15));
  CHECK(close(sigmoid(0.1) * one, sigmoid(0.1 * one), 1e-15));
  CHECK(close(logaddexp(0.1, 0.2) * one, logaddexp(0.1 * one, 0.2), 1e-15));
}

TEST_CASE("derivatives by a number, and along one, keep their digits") {
  const Array x = full({}, 3, f64);
  const Binary f = [](const Array& c, const Array& x) { return c * c * x; };
  const Array slope = full({}, 0.6, f64);
  CHECK(close(grad(f)(0.1, x), slope, 1e-15));
  CHECK(close(jit(grad(f))(0.1, x), slope, 1e-15));
  CHECK(close(jacrev(f)(0.1, x), slope, 1e-15));
  CHECK(close(std::get<0>(vjp(f, 0.1, x).second(1)), slope, 1e-15));
  CHECK(close(jvp(f, std::tuple{0.1, x}, std::tuple{1.0, 0.0}).second, slope, 1e-15));
  CHECK(close(grad<1>(f)(0.1, x), full({}, 0.01, f64), 1e-15));
  CHECK(close(grad(f)(0.1, full({}, 3.0)), full({}, 0.6)));

  const Binary scaled_back =
      custom_vjp([](const Array& x, const Array&) { return x; },
                 [](const Array& x, const Array& c) { return std::pair{x, c}; },
                 [](const Array& c, const Array& ct) { return std::tuple{ct * c, ct}; });
  CHECK(grad(scaled_back)(x, 0.1).item<double>() == 0.1);
  CHECK(grad<1>(scaled_back)(x, 0.1).item<double>() == 1);
}

TEST_CASE("a new number neither traces nor compiles") {
  const DType dtype = GENERATE(f64, f32, f16);
  const Array x = full({}, 0x1p-7, dtype);
  const auto f = jit(product, {.donate = {1}});
  const Array kept = 0.5;
  CHECK(f(x, kept).item<double>() == 0x1p-8);
  CHECK(f(x, 3).item<double>() == 0x3p-7);
  const std::int64_t traces = compile_counts().traces;
  const NoCompileScope frozen;
  CHECK(f(x, 65536.0).item<double>() == 512);
  CHECK(f(x, 1 << 20).item<double>() == 8192);
  CHECK(f(x, kept).item<double>() == 0x1p-8);
  CHECK(compile_counts().traces == traces);
}

TEST_CASE("an integer argument that does not fit what it meets does not wrap") {
  const Array bytes = full({}, 2, u8);
  const Binary f = GENERATE(Binary(product), Binary(jit(product)), Binary(remat(product)));
  const auto compiled = jit(f);
  CHECK(close(compiled(bytes, 3), full({}, 6, u8)));
  CHECK(compiled(bytes, 300).item<int>() == 600);
  CHECK(compiled(full({}, 2), std::int64_t{5000000000}).item<double>() == 1e10);

  const auto write = jit([](const Array& x, const Array& v) { return set_at(x, {0}, v); });
  CHECK(write(zeros({1}, u8), 255).item<int>() == 255);
  CHECK_THROWS_WITH(write(zeros({1}, u8), 256), WEFT_CONTAINS("256 does not fit u8"));
}

TEST_CASE("a seed gives one key however it is passed") {
  const auto key_of = jit([](const Array& seed) { return random::key(seed); });
  CHECK(close(key_of(-5), random::key(-5)));
  CHECK(close(key_of(UINT64_MAX - 1), random::key(UINT64_MAX - 1)));
  CHECK(close(key_of(std::int64_t{-1234567890123}), random::key(std::int64_t{-1234567890123})));
}

TEST_CASE("call_into takes and gives numbers") {
  const auto f = jit([](const Array& x, const Array& c) { return std::pair{x * c, c * 2}; });
  std::vector<double> scaled(1);
  std::vector<float> doubled(1);
  call_into(f, {scaled, doubled}, ones({}, f64), 0.1);
  CHECK(scaled[0] == 0.1);
  CHECK(doubled[0] == 0.2F);
}

}  // namespace
}  // namespace weft
