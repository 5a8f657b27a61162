// Results and slopes that a dtype can hold, though the plain formula for them leaves its range or
// cancels on the way.
#include <weft/weft.h>

#include <cmath>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "tests/support/catch.h"

namespace weft::test {
namespace {

using Doubles = std::vector<double>;
using Unary = std::function<Array(const Array&)>;

constexpr double kInfinity = INFINITY;

Array list(const Doubles& values, DType dtype = f32) { return array(values).astype(dtype); }

Unary slope(const Unary& f) {
  return grad([f](const Array& x) { return sum(f(x)); });
}

/// Each element of f(x) must be within a relative `tolerance`, at once, compiled and batched.
void check(const Unary& f, const Array& x, const Doubles& want, double tolerance = 1e-5,
           Location where = Location::here()) {
  for (const Array& result : {f(x), jit(f)(x), jit(vmap(f))(stack({x, x}))[1]}) {
    const Doubles got = result.to_vector<double>();
    CAPTURE(where.line, x.dtype(), got, want);
    REQUIRE(got.size() == want.size());
    for (std::size_t i = 0; i < got.size(); ++i) {
      CHECK((got[i] == want[i] || std::abs(got[i] / want[i] - 1) <= tolerance));
    }
  }
}

TEST_CASE("sums of squares hold for numbers of any size") {
  const auto [dtype, exponent] = GENERATE(std::pair{f32, 125}, std::pair{f32, -140},
                                          std::pair{f64, 1021}, std::pair{f64, -1060});
  const double unit = std::ldexp(1, exponent);
  const Array x = list({3 * unit, -4 * unit}, dtype);
  const Unary length = [](const Array& v) { return norm(v); };
  const Unary deviation = [](const Array& v) { return stddev(v); };
  const Unary global = [](const Array& v) { return optim::global_norm(unstack(v)); };
  check(length, x, {5 * unit});
  check(slope(length), x, {0.6, -0.8});
  check(global, x, {5 * unit});
  check(slope(global), x, {0.6, -0.8});
  check(deviation, x, {3.5 * unit});
  check(slope(deviation), x, {0.5, -0.5});
  check([](const Array& v) { return layer_norm(v, 1, 0, 0); }, x, {1, -1});
}

TEST_CASE("complex sums of squares hold too") {
  const Array x = list({3e30, 4e30});
  check([](const Array& v) { return norm(complex(v[0], v[1])); }, x, {5e30});
  check([](const Array& v) { return stddev(complex(v[0], v[1]) * array({1, -1})); }, x, {5e30});
}

TEST_CASE("a mean or a variance fits though its sum does not") {
  check([](const Array& v) { return mean(v); }, list({3e38, 3e38, 3e38, -1e38}), {2e38});
  check([](const Array& v) { return mean(v); }, full({3}, 1e308, f64), {1e308});
  check([](const Array& v) { return mean(v); }, full({1000}, 0x1p-148), {0x1p-148});
  check([](const Array& v) { return var(v); }, tile(list({1e19, -1e19}), {50}), {1e38});
}

TEST_CASE("linspace spans a range wider than the largest float") {
  check([](const Array& ends) { return linspace(ends[0], ends[1], 5); }, list({-3e38, 3e38}),
        {-3e38, -1.5e38, 0, 1.5e38, 3e38});
}

TEST_CASE("a rule may take the mean of a tangent") {
  const auto rule = [](const Array& x, const Array& dx) { return std::pair{mean(x), mean(dx)}; };
  const Unary average = custom_jvp([](const Array& x) { return mean(x); }, rule);
  for (const DType dtype : {f32, f64}) check(slope(average), ones({2}, dtype), {0.5, 0.5});
}

TEST_CASE("a constant row has no spread, and a distant one keeps its own") {
  const Unary normalised = [](const Array& v) { return layer_norm(v, 1, 0); };
  for (const double level : {100000.1, -3e38}) {
    check([&](const Array& v) { return max(abs(normalised(v))); }, full({5120}, level), {0});
    check([](const Array& v) { return var(v); }, full({5120}, level), {0});
  }
  check(normalised, list({0x1p24, 0x1p24 + 2}), {-1, 1});
  check(normalised, list({1e-30, -1e-30}), {1e-30 / std::sqrt(1e-5), -1e-30 / std::sqrt(1e-5)});
}

TEST_CASE("layer_norm's gradient scales with its row") {
  const Unary first = [](const Array& v) { return layer_norm(v, 1, 0)[0]; };
  const double size = std::sqrt(1.5) / 6 * 1e-30;
  check(slope(first), list({1e30, 0, -1e30}), {size, -2 * size, size});
  const double gain = 1 / std::sqrt(1e-5);
  check(slope(first), full({2}, 1e30), {gain / 2, -gain / 2});
}

TEST_CASE("clipping works where the norm or the factor is out of range") {
  const auto to = [](double limit) {
    return [limit](const Array& v) { return optim::clip_by_global_norm(v, limit); };
  };
  check(to(1e-6), list({3e38, 3e38}), {1e-6 * std::sqrt(0.5), 1e-6 * std::sqrt(0.5)});
  check(to(1e-30), list({3e-25, 4e-25}), {6e-31, 8e-31});
  check(to(1e30), list({1e35, 1e-10}), {1e30, 1e-15});
  check(to(1), list({6e4, 6e4}, f16), {std::sqrt(0.5), std::sqrt(0.5)}, 1e-3);
}

TEST_CASE("a tangent is divided, not multiplied by a reciprocal that overflows") {
  check(slope([](const Array& x) { return x * log(x); }), list({0x1p-140}),
        {1 + std::log(0x1p-140)});
  check(slope([](const Array& x) { return x * log(x); }), list({0x1p-17}, f16),
        {1 + std::log(0x1p-17)}, 2e-3);
  check(slope([](const Array& x) { return 1e-25 * (1 / x); }), list({1e-25}), {-1e25});
  check(slope([](const Array& x) { return 1e-20 * rsqrt(x); }), list({1e-30}), {-5e24});
  check(slope([](const Array& x) { return 1e-30 * power(x, -1); }), list({1e-30}), {-1e30});
  const Unary along_itself = [](const Array& x) {
    return jvp([](const Array& v) { return log(v); }, x, x).second;
  };
  check(along_itself, list({0x1p-140, 0}), {1, 0});
  check(slope([](const Array& x) { return where(x > 0, log(x), 0); }), list({0, NAN}), {0, 0});
}

TEST_CASE("a reduction's slope does not overflow in its count or its partial products") {
  const Unary largest = [](const Array& v) { return max(v); };
  check([&](const Array& v) { return slope(largest)(v)[0]; }, ones({70000}, f16), {1.0 / 70000},
        0.01);
  check([&](const Array& v) { return jvp(largest, v, v).second; }, ones({70000}, f16), {1});
  check([](const Array& v) { return slope([](const Array& x) { return prod(x); })(v)[0]; },
        list({1, 1e-30, 1e30, 1e30}), {1e30});
}

TEST_CASE("functions and their slopes have their limits at infinity") {
  const Array ends = list({-kInfinity, kInfinity});
  const std::vector<Unary> ramps{
      [](const Array& x) { return softplus(x); }, [](const Array& x) { return silu(x); },
      [](const Array& x) { return gelu(x); }, [](const Array& x) { return gelu(x, false); },
      [](const Array& x) { return logaddexp(x, -1e-3) + 1e-3; }};
  for (const Unary& ramp : ramps) {
    check(ramp, ends, {0, kInfinity});
    check(slope(ramp), ends, {0, 1});
    check(slope(slope(ramp)), ends, {0, 0});
  }
  const Unary angle = [](const Array& x) { return atan(x); };
  check(slope(angle), ends, {0, 0});
  check(slope(slope(angle)), ends, {0, 0});
}

TEST_CASE("a logarithm is whole at each power of its base") {
  const auto [dtype, last] = GENERATE(std::pair{f32, 37}, std::pair{f64, 307});
  Doubles powers;
  Doubles exponents;
  for (int n = -last; n <= last; ++n) {
    powers.push_back(static_cast<double>(std::pow(10.0L, n)));
    exponents.push_back(n);
  }
  check([](const Array& x) { return log10(x); }, list(powers, dtype), exponents, 0);
}

TEST_CASE("a padded row adds nothing to cross-entropy, whatever its logits") {
  const Array logits = list({NAN, 1, kInfinity, 0, -kInfinity, -kInfinity}).reshape({3, 2});
  for (const Array& labels : {full({3}, -1), zeros({3, 2})}) {
    const Unary loss = [&](const Array& z) { return cross_entropy(z, labels); };
    check(loss, logits, Doubles(3));
    check(slope(loss), logits, Doubles(6));
    check([&](const Array& z) { return jvp(loss, z, z).second; }, logits, Doubles(3));
  }
}

TEST_CASE("the entropy of confident logits has a gradient") {
  const Unary entropy = [](const Array& logits) {
    const Array p = softmax(logits);
    return -where(p > 0, p * log(p), 0);
  };
  check(slope(entropy), list({0, -95}), {-95 * std::exp(-95), 95 * std::exp(-95)}, 0.02);
}

}  // namespace
}  // namespace weft::test
