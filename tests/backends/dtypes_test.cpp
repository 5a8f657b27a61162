// The narrowest and the widest dtypes, through every primitive on every back end.
#include <weft/primitive.h>
#include <weft/testing.h>
#include <weft/weft.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <random>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "ir/src/core/dtype.h"
#include "ir/src/core/lists.h"
#include "ir/src/trace/build.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/cuda.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

using ir::ScalarOp;
using Complex = std::complex<double>;
using LongComplex = std::complex<long double>;

constexpr Complex kI(0, 1);

/// The results on the CPU and on the GPU.
std::array<Arrays, 2> run_compiled(const Flat& f, const Arrays& inputs) {
  return {jit(f)(inputs), to_device(jit(f)(to_device(inputs, cuda_device())), Device::cpu())};
}

void check_everywhere(const Flat& f, const Arrays& inputs, const Arrays& want) {
  CHECK(close(f(inputs), want, 1e-13));
  CHECK(close(jit(f, {.backend = Backend::kInterpreter})(inputs), want, 1e-13));
  for (const Arrays& got : run_compiled(f, inputs)) CHECK(close(got, want, 1e-13));
}

void check_against_interpreter(const Flat& f, const Arrays& inputs) {
  const Arrays want = jit(f, {.backend = Backend::kInterpreter})(inputs);
  for (const Arrays& got : run_compiled(f, inputs)) CHECK(close(got, want, 1e-12));
}

/// Moves, adds and multiplies two matrices of one dtype in every way that a plan can.
Arrays move_and_combine(const Arrays& in) {
  const Array& x = in[0];
  const Array& y = in[1];
  const Array& rows = in[2];
  const auto step = [](const Array& carry, const Array& row) {
    return std::pair{carry + row, carry * row};
  };
  const auto [last, each] = scan(step, y[0], x);
  const auto add = [](const Array& a, const Array& b) { return a + b; };
  return {x,
          transpose(x),
          concatenate({x[Slice{1, 30, 2}], y}),
          x[rows],
          scatter_add(x, rows, y[rows]),
          scatter_set(x, rows, y[0]),
          where(x == y, x, -y),
          ir::reduce(ScalarOp::kAdd, x, {0}),
          ir::reduce(ScalarOp::kMul, x[Slice{0, 3}], {0}),
          matmul(x, transpose(y)),
          associative_scan(add, x),
          last,
          each,
          cond(rows[0] > 3, [&] { return x[1]; }, [&] { return y[2] * y[3]; })};
}

TEST_CASE("arrays of narrow integers and of c128 move and add up as in the interpreter", "[cuda]") {
  const DType dtype = GENERATE(i8, i16, u16, c128);
  const double limit = dtype == c128 ? 1 : 70000;
  Arrays inputs = random_arrays({{dtype, {37, 70}}, {dtype, {37, 70}}}, 1, -limit, limit);
  inputs.push_back(array({5, 0, 36, 5}));
  check_against_interpreter(move_and_combine, inputs);
}

TEST_CASE("every op on narrow integers agrees with the interpreter", "[cuda]") {
  const DType dtype = GENERATE(i8, i16, u16);
  const Flat f = [dtype](const Arrays& in) {
    Arrays out{sort(in[0]), argsort(in[0]), max(in[0]), min(in[0]), argmax(in[0]), cumsum(in[0])};
    for (int i = 0; i < static_cast<int>(ScalarOp::kSelect); ++i) {
      const ir::ScalarOpInfo& row = ir::info(static_cast<ScalarOp>(i));
      if (!ir::is(dtype, row.accepts)) continue;
      out.push_back(ir::map(row.op, ir::sublist(in, 0, row.arity)));
    }
    for (const DType other : {boolean, i8, u8, i16, u16, i32, u64, bf16, f32, f64}) {
      out.push_back(in[0].astype(other));
    }
    out.push_back(in[2].astype(dtype));
    return out;
  };
  const Array edges = array({0, 1, -1, 2, 7, 8, 15, 16, -9, 127, -128, 255, 32767, -32768});
  const Shape square{edges.size(), edges.size()};
  check_against_interpreter(f, {ravel(broadcast_to(edges, square)).astype(dtype),
                                ravel(transpose(broadcast_to(edges, square))).astype(dtype),
                                array<float>({NAN, -1e9, -200.5, -0.9, 127.9, 4e4, INFINITY})});
}

TEST_CASE("narrow integers saturate, wrap and sort as their C++ types would", "[cuda]") {
  using I8 = std::int8_t;
  using I16 = std::int16_t;
  using U16 = std::uint16_t;
  const Flat f = [](const Arrays& in) {
    return Arrays{in[0].astype(i8), in[0].astype(i16), in[0].astype(u16),      in[1] + in[1],
                  sort(in[1]),      in[1] >> in[1],    ir::bitcast(in[2], i16)};
  };
  check_everywhere(
      f, {array<float>({-1e6, -3.7, 300, 1e6}), array<I8>({100, -128, 1, -1}), full({}, -2, f16)},
      {array<I8>({-128, -3, 127, 127}), array<I16>({-32768, -3, 300, 32767}),
       array<U16>({0, 0, 300, 65535}), array<I8>({-56, 0, 2, -2}), array<I8>({-128, -1, 1, 100}),
       array<I8>({0, -1, 0, -1}), full({}, -0x4000, i16)});
  CHECK(to_string(array<I8>({-128, 5})) == "[-128    5]");
}

TEST_CASE("narrow integers index axes longer than they can count", "[cuda]") {
  const Flat f = [](const Arrays& in) {
    return Arrays{in[0][in[1]],
                  in[0][in[1].astype(i16)],
                  in[0][in[1].astype(u16)],
                  dynamic_slice(in[0], {in[1][0]}, {1}),
                  argmax(one_hot(in[1][1], 300)),
                  arange(0, 3, 1, i8)};
  };
  check_everywhere(f, {arange(70000), array<std::int8_t>({-1, 127})},
                   {array({69999, 127}), array({69999, 127}), array({65535, 127}), array({69999}),
                    127, array<std::int8_t>({0, 1, 2})});
}

TEST_CASE("a c128 keeps every digit", "[cuda]") {
  const Complex z(0.1, -1.0 / 3);
  const Flat f = [z](const Arrays& in) {
    return Arrays{in[0] * kI + z, real(in[0]), complex(imag(in[0]), real(in[0])), full({}, z, c128),
                  in[0].astype(c64).astype(c128)};
  };
  check_everywhere(f, {array({z})},
                   {array({z * kI + z}), array({0.1}), array({Complex(z.imag(), z.real())}),
                    array({z})[0], array({Complex(std::complex<float>(z))})});
  CHECK(to_string(array({z})[0]) == "(0.1-0.3333333333333333j)");
  CHECK(full({}, z, c128).item<Complex>() == z);
}

TEST_CASE("c128 memory can be borrowed, donated, written to and called back with") {
  // std::complex<double> is aligned only as a double is.
  struct alignas(16) {
    double before;
    std::array<Complex, 100> values;
  } memory{};
  memory.values.fill({1, 2});
  const auto swap_parts = [](const Array& z) { return conj(z) * kI; };
  const Array swapped = jit(swap_parts, {.donate = {0}})(borrow(std::span(memory.values)) + 0);
  CHECK(swapped.to_vector<Complex>() == std::vector<Complex>(100, {2, 1}));

  Array seen;
  const auto watched = jit([&](const Array& z) {
    callback([&](const Array& value) { seen = value; }, z * z);
    return z + 1;
  });
  call_into(watched, {memory.values}, swapped);
  CHECK(memory.values[99] == Complex(3, 1));
  CHECK(seen.to_vector<Complex>() == std::vector<Complex>(100, {3, 4}));
}

TEST_CASE("a user's kernel reads and writes c128 inside a loop") {
  const CustomPrimitive root({.name = "root",
                              .shape = [](const std::vector<Type>& in) { return in; },
                              .kernel =
                                  [](auto in, auto out) {
                                    std::ranges::transform(in[0].template as<Complex>(),
                                                           out[0].template as<Complex>().begin(),
                                                           [](Complex z) { return std::sqrt(z); });
                                  }});
  const auto twice = jit([&](const Array& z) {
    return fori_loop(0, 2, [&](const Array& /*i*/, const Array& w) { return root({-w})[0]; }, z);
  });
  const Complex z(0.1, 3);
  CHECK(close(twice(array({z, z})), full({2}, std::sqrt(-std::sqrt(-z)), c128), 1e-15));
}

/// Parts of every size up to 2^`largest_exponent`, and points near 0, 1, -1 and the unit circle.
std::vector<Complex> spread_over_the_plane(int largest_exponent, std::uint64_t seed) {
  std::mt19937_64 engine(seed);
  const auto between = [&](double low, double high) {
    return low + (high - low) * std::ldexp(static_cast<double>(engine() >> 11), -53);
  };
  const auto of_size = [&](int exponent) { return std::ldexp(between(-1, 1), exponent); };
  std::vector<Complex> points;
  for (int i = 0; i < 300; ++i) {
    const int exponent = largest_exponent - i * (largest_exponent + 1070) / 300;
    const Complex near(of_size(-i / 6), of_size(-i / 6));
    points.insert(points.end(), {{of_size(exponent), of_size(exponent)},
                                 {of_size(exponent), of_size(2)},
                                 {of_size(2), of_size(exponent)},
                                 1.0 + near,
                                 -1.0 + near,
                                 std::polar(1.0, between(-3, 3))});
  }
  return points;
}

TEST_CASE("functions of c128 are within a few ulps over the whole plane", "[cuda]") {
  using Reference = LongComplex (*)(LongComplex, LongComplex);
  using L = LongComplex;
  const std::vector<std::tuple<ScalarOp, int, Reference>> functions = {
      {ScalarOp::kAbs, 1023, [](L z, L) { return L(std::abs(z)); }},
      {ScalarOp::kSign, 1024, [](L z, L) { return z / std::abs(z); }},
      {ScalarOp::kDiv, 1024, [](L z, L w) { return z / w; }},
      {ScalarOp::kSqrt, 1024, [](L z, L) { return std::sqrt(z); }},
      {ScalarOp::kRsqrt, 1024, [](L z, L) { return 1.0L / std::sqrt(z); }},
      {ScalarOp::kLog, 1024, [](L z, L) { return std::log(z); }},
      {ScalarOp::kLog1p, 1024,
       [](L z, L) {
         return std::abs(z) < 1e-7L  ? z - z * z / 2.0L + z * z * z / 3.0L
                : std::abs(z) < 0.5L ? 2.0L * std::atanh(z / (2.0L + z))
                                     : std::log(1.0L + z);
       }},
      {ScalarOp::kExp, 9, [](L z, L) { return std::exp(z); }},
      {ScalarOp::kExpm1, 9, [](L z, L) { return 2.0L * std::exp(z / 2.0L) * std::sinh(z / 2.0L); }},
      {ScalarOp::kSin, 9, [](L z, L) { return std::sin(z); }},
      {ScalarOp::kCos, 9, [](L z, L) { return std::cos(z); }},
      {ScalarOp::kTan, 1024, [](L z, L) { return std::tan(z); }},
      {ScalarOp::kTanh, 1024, [](L z, L) { return std::tanh(z); }},
      {ScalarOp::kSigmoid, 1, [](L z, L) { return 1.0L / (1.0L + std::exp(-z)); }}};
  Arrays inputs;
  for (const auto& [op, exponent, reference] : functions) {
    for (const int seed : {1, 2}) inputs.push_back(array(spread_over_the_plane(exponent, seed)));
  }
  const Flat f = [&](const Arrays& in) {
    return ir::each(ir::range(0, ir::count(functions)), [&](int k) {
      const ScalarOp op = std::get<0>(functions[k]);
      return ir::map(op, ir::sublist(in, 2 * k, 2 * k + ir::info(op).arity));
    });
  };
  const auto [on_cpu, on_gpu] = run_compiled(f, inputs);
  for (const Arrays& results :
       {on_cpu, on_gpu, jit(f, {.backend = Backend::kInterpreter})(inputs)}) {
    for (std::size_t k = 0; k < functions.size(); ++k) {
      const auto& [op, exponent, reference] = functions[k];
      const auto z = inputs[2 * k].to_vector<Complex>();
      const auto w = inputs[2 * k + 1].to_vector<Complex>();
      const auto got = results[k].to_vector<Complex>();
      long double worst = 0;
      for (std::size_t i = 0; i < z.size(); ++i) {
        const L want = reference(z[i], w[i]);
        if (!(std::abs(want) <= std::numeric_limits<double>::max())) continue;
        const long double error =
            std::abs(L(got[i]) - want) /
            std::max<long double>(std::abs(want), std::numeric_limits<double>::min());
        // Near its poles, sigmoid magnifies the rounding of exp.
        const long double magnified = op == ScalarOp::kSigmoid ? 1 + std::abs(want) : 1;
        worst = std::isnan(error) ? INFINITY : std::max(worst, error / magnified);
      }
      CAPTURE(ir::info(op).name);
      CHECK(worst / std::numeric_limits<double>::epsilon() < 4);
    }
  }
}

TEST_CASE("derivatives in c128 have the digits of f64", "[cuda]") {
  const Complex z(0.3, -0.7);
  const Flat f = [](const Arrays& in) {
    const auto holomorphic = [](const Array& x) { return exp(x) / x; };
    const auto squared_size = [](const Array& x) { return sum(real(x * conj(x))); };
    const auto turned = [](const Array& angle) { return sum(imag(exp(angle * kI))); };
    return Arrays{jvp(holomorphic, in[0], ones_like(in[0])).second, grad(squared_size)(in[0]),
                  grad(turned)(real(in[0]))};
  };
  check_everywhere(
      f, {array({z})},
      {array({std::exp(z) * (z - 1.0) / (z * z)}), array({2.0 * z}), array({std::cos(0.3)})});

  const auto recurrence = [](const Array& a, const Array& xs) {
    const auto step = [&](const Array& h, const Array& x) {
      return std::pair{tanh(a * h + x), abs(h + 2)};
    };
    return scan(step, a, xs);
  };
  const std::tuple arguments{random_array({c128, {2}}, 1, -0.4, 0.4),
                             random_array({c128, {3, 2}}, 2, -0.4, 0.4)};
  CHECK(testing::check_grads(recurrence, arguments, {.order = 1}));
  CHECK(testing::check_backends(recurrence, arguments));
}

TEST_CASE("checked finds a NaN in either part of a c128") {
  const auto inverse = checked([](const Array& z) { return z / z; });
  CHECK_NOTHROW(inverse(array({kI})));
  CHECK_THROWS_AS(inverse(array({Complex()})), Error);
}

TEST_CASE("long loops over c128 arrays are tiled like any others", "[cuda]") {
  const Flat f = [](const Arrays& in) {
    const auto filter = [](const Array& a, const Array& xs) {
      const auto step = [&](const Array& h, const Array& x) { return std::pair{a * h + x, h}; };
      return scan(step, a, xs).second;
    };
    return Arrays{vmap(filter)(in[0], in[1]), in[1] / sum(abs(in[1]), -1, true), sum(in[1])};
  };
  check_against_interpreter(f, random_arrays({{c128, {600}}, {c128, {600, 130}}}, 3, -0.6, 0.6));
}

}  // namespace
}  // namespace weft::test
