#include <weft/init.h>
#include <weft/jit.h>
#include <weft/ops.h>
#include <weft/random.h>
#include <weft/vmap.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "tests/rng/distributions.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft::test {
namespace {

long double normal_cdf(long double x) { return std::erfc(-x / std::sqrt(2.0L)) / 2; }

Cdf uniform_cdf(long double low, long double high) {
  return [=](long double x) { return std::clamp((x - low) / (high - low), 0.0L, 1.0L); };
}

Cdf truncated_cdf(long double low, long double high) {
  const auto mass = [=](long double x) { return low > 0 ? -normal_cdf(-x) : normal_cdf(x); };
  return [=](long double x) {
    return (mass(std::clamp(x, low, high)) - mass(low)) / (mass(high) - mass(low));
  };
}

/// A draw that rounds to an excluded bound moves one whole step more.
constexpr int kBounded = 3;

TEST_CASE("continuous samplers have their distributions") {
  const Array key = any_key();
  const DType dtype = GENERATE(f16, bf16, f32, f64);
  check_distribution(random::uniform(key, {kDraws}, dtype), uniform_cdf(0, 1));
  check_distribution(random::uniform(key, {kDraws}, dtype, -1, 3), uniform_cdf(-1, 3));
  check_distribution(random::normal(key, {kDraws}, dtype), normal_cdf);
  check_distribution(random::exponential(key, {kDraws}, dtype),
                     [](long double x) { return -std::expm1(-x); });
  check_distribution(random::gumbel(key, {kDraws}, dtype),
                     [](long double x) { return std::exp(-std::exp(-x)); });
  check_distribution(init::he_uniform(key, {6, kDraws / 6}, dtype), uniform_cdf(-1, 1));
  check_distribution(init::lecun_normal(key, {1, kDraws}, dtype),
                     [](long double x) { return truncated_cdf(-2, 2)(x * 0.8796256610342398); });
}

TEST_CASE("a half type's draw is the f32 one, rounded, and so has its tails") {
  const Array key = any_key();
  const DType dtype = GENERATE(f16, bf16);
  for (const auto sampler : {random::normal, random::exponential, random::gumbel}) {
    CHECK(close(sampler(key, {kDraws}, dtype), sampler(key, {kDraws}, f32).astype(dtype), 0));
  }
}

TEST_CASE("uniform spans the whole range of its dtype, and no more") {
  const Array key = any_key();
  for (const auto& [dtype, end] : {std::pair{f16, 6e4}, {bf16, 3e38}, {f32, 3e38}, {f64, 1e308}}) {
    check_distribution(random::uniform(key, {kDraws}, dtype, -end, end), uniform_cdf(-end, end));
  }
  CHECK_THROWS_WITH(random::uniform(key, {}, f16, 0, 1e5), WEFT_CONTAINS("range of f16"));
}

TEST_CASE("truncated_normal has its distribution in any interval") {
  const Array key = any_key();
  const DType dtype = GENERATE(f16, bf16, f32, f64);
  std::vector<std::pair<double, double>> intervals{{-1, 2},   {-INFINITY, 0},   {3.5, INFINITY},
                                                   {3.75, 4}, {5.75, INFINITY}, {-10, -6},
                                                   {6, 6.25}, {40, INFINITY},   {-0x1p-9, 0x1p-8}};
  if (dtype == f32 || dtype == f64) {
    const double width = dtype == f32 ? 0x1p-14 : 0x1p-40;
    intervals.insert(intervals.end(),
                     {{1, 1 + width}, {-8 - 8 * width, -8}, {0x1p-10, 0x1p-10 * (1 + width)}});
  }
  const auto draw = [&](const Operand& low, const Operand& high) {
    return random::truncated_normal(key, low, high, {kDraws / 4}, dtype);
  };
  const auto draw_between = jit([&](const Array& ends) { return draw(ends[0], ends[1]); });
  for (const auto& [low, high] : intervals) {
    for (const Array& x : {draw(low, high), draw_between(array({low, high}).astype(dtype))}) {
      check_distribution(x, truncated_cdf(low, high), kBounded);
      CHECK(all(x > low && x < high).item<bool>());
    }
  }
}

TEST_CASE("truncated_normal stays beside a bound however far out") {
  const Array x = random::truncated_normal(any_key(), 1e30, INFINITY, {100});
  CHECK(all(x > 1e30 && x < 1.000001e30).item<bool>());
  CHECK_THROWS_WITH(random::truncated_normal(random::key(0), 2, 1), WEFT_CONTAINS("lower bound"));
}

TEST_CASE("choices have their distributions whatever the dtype of their weights") {
  const Array key = any_key();
  const DType dtype = GENERATE(f16, bf16, f32, f64);
  check_frequencies(random::bernoulli(key, full({}, 0x1p-9, dtype), {10 * kDraws}),
                    {1 - 0x1p-9, 0x1p-9});
  check_frequencies(random::bernoulli(key, full({}, 0x1p-12, dtype), {10 * kDraws}),
                    {1 - 0x1p-12, 0x1p-12});
  check_frequencies(random::dropout(key, ones({10 * kDraws}, dtype), 0.001) == 0, {0.999, 0.001});
  check_frequencies(random::categorical(key, zeros({1000, 400}, dtype)) / 100,
                    {0.25, 0.25, 0.25, 0.25});
  for (const double level : std::vector<double>{-6e4, 1e7, INFINITY}) {
    const Array logits = array<double>({level, -INFINITY, level}).astype(dtype);
    check_frequencies(random::categorical(key, broadcast_to(logits, {kDraws, 3})), {0.5, 0, 0.5});
  }
}

// Each key is one of the few whose first f32 unit is the least or the greatest there is.
TEST_CASE("chances finer than an f32 unit are honoured") {
  const auto first = [](const Array& seed) { return random::uniform(random::key(seed)); };
  const auto chosen = [](const Array& key, const Operand& p) {
    return random::bernoulli(key, p).item<bool>();
  };
  REQUIRE(first(780233).item<double>() == 0);
  const Array least = random::key(780233);
  CHECK(random::gumbel(least).item<double>() > -3);  // the chance of less is 2e-9
  CHECK(chosen(least, 0x1p-23));
  CHECK_FALSE(chosen(least, 1e-12));
  CHECK_FALSE(chosen(least, full({}, 1e-12)));

  REQUIRE(first(20192286).item<double>() == 1 - 0x1p-23);
  const Array greatest = random::key(20192286);
  CHECK_FALSE(chosen(greatest, 1 - 1e-7));
  CHECK(chosen(greatest, 1 - 1e-12));
  CHECK(chosen(greatest, full({}, 1.0)));
}

TEST_CASE("randint refuses bounds that its dtype cannot reach") {
  const Array key = random::key(0);
  CHECK_THROWS_WITH(random::randint(key, {}, 0, std::int64_t{1} << 40), WEFT_CONTAINS("fit i32"));
  CHECK_THROWS_WITH(random::randint(key, {}, -1, 5, u64), WEFT_CONTAINS("fit u64"));
  const auto below = jit([&](const Array& end) { return random::randint(key, {}, 255, end, u8); });
  CHECK(below(full({}, 256)).item<int>() == 255);
  CHECK_THROWS_WITH(below(full({}, 257)), WEFT_CONTAINS("257 does not fit"));
}

TEST_CASE("discrete samplers have their distributions") {
  const Array key = any_key();
  const Array keys = random::split(key, 3000);
  const std::vector<double> thirds(3, 1.0 / 3);
  check_frequencies(random::bernoulli(key, 0.2, {kDraws}), {0.8, 0.2});
  check_frequencies(random::bits(key, {kDraws}, u8) >> 6, {0.25, 0.25, 0.25, 0.25});
  check_frequencies(random::randint(key, {kDraws}, -1, 2) + 1, thirds);
  const Array logits = broadcast_to(log(array({1.0F, 0.0F, 3.0F})), {kDraws, 3});
  check_frequencies(random::categorical(key, logits), {0.25, 0, 0.75});
  const Array orders = vmap([](const Array& k) { return random::permutation(k, 3); })(keys);
  CHECK(close(sort(orders), broadcast_to(arange(3), orders.shape())));
  for (const Array& column : unstack(orders, 1)) check_frequencies(column, thirds);
}

TEST_CASE("randint is unbiased on spans near the width of its dtype") {
  const Array key = any_key();
  const std::vector<double> thirds(3, 1.0 / 3);
  check_frequencies(random::randint(key, {kDraws}, 0, 3 << 29) >> 29, thirds);
  const Array wide = random::randint(key, {kDraws}, 0, std::uint64_t{3} << 62, u64);
  check_frequencies(wide >> 62, thirds);
  check_frequencies(wide % 3, thirds);
  CHECK(close(max(random::randint(key, {kDraws}, 0, 256, u8)), full({}, 255, u8)));
  CHECK(close(random::randint(key, {2}, 5, 5), array({5, 5})));
}

TEST_CASE("neighbouring elements and sibling keys are uncorrelated") {
  const Array keys = random::split(any_key());
  const Array a = random::normal(keys[0], {kDraws});
  const Array b = random::normal(keys[1], {kDraws});
  for (const Array& other : {b, roll(a, 1), roll(a, 2), roll(a, 4)}) {
    CHECK(std::fabs(mean(a * other).item<double>()) < 4 / std::sqrt(kDraws));
  }
}

TEST_CASE("samples stay inside their bounds however coarse the floats are") {
  const Array key = any_key();
  for (const auto& [dtype, low] :
       {std::pair{f16, 512.0}, {bf16, 64.0}, {f32, 0x1p22}, {f64, 0x1p51}}) {
    // Between the bounds lies one other float.
    const Array u = random::uniform(key, {500}, dtype, low, low + 1).astype(f64);
    CHECK(close({min(u) - low, max(u) - low}, unstack(array({0.0, 0.5})), 0));
    const Array t = random::truncated_normal(key, 1, 1.25, {500}, dtype);
    CHECK(all(t > 1 && t < 1.25).item<bool>());
  }
}

TEST_CASE("vmap of each sampler equals the loop, bit for bit") {
  const std::vector<std::function<Array(const Array&)>> samplers{
      [](const Array& k) { return random::split(k, 3); },
      [](const Array& k) { return random::fold_in(k, 5); },
      [](const Array& k) { return random::key_data(k); },
      [](const Array& k) { return random::bits(k, {7}); },
      [](const Array& k) { return random::uniform(k, {2, 3}, f64, -1, 0.3); },
      [](const Array& k) { return random::randint(k, {5}, -3, 1000); },
      [](const Array& k) { return random::normal(k); },
      [](const Array& k) { return random::normal(k, {9}, bf16); },
      [](const Array& k) { return random::truncated_normal(k, -1, array({1, 2})); },
      [](const Array& k) { return random::exponential(k, {4}); },
      [](const Array& k) { return random::gumbel(k, {1}); },
      [](const Array& k) { return random::bernoulli(k, 0.3, {33}); },
      [](const Array& k) { return random::categorical(k, zeros({4, 6}), 0); },
      [](const Array& k) { return random::laplace(k) + random::cauchy(k, {2}); },
      [](const Array& k) { return random::choice(k, 9, {3}, {false, arange(9)}); },
      [](const Array& k) { return random::gamma(k, array({0.1, 7.0})); },
      [](const Array& k) { return random::dirichlet(k, ones({3})); },
      [](const Array& k) { return random::student_t(k, 3) + random::beta(k, 0.5, 2); },
      [](const Array& k) { return random::poisson(k, array({0.5, 50.0})); },
      [](const Array& k) { return random::multinomial(k, 200, array({0.01, 0.5, 0.49})); },
      [](const Array& k) { return random::permutation(k, eye(5), 1); }};
  const Array keys = random::split(any_key(), {2, 3});
  for (const auto& sampler : samplers) {
    std::vector<Array> looped;
    for (const Array& key : unstack(ravel(keys))) looped.push_back(sampler(key));
    const Array want = stack(looped);
    CHECK(close(vmap(sampler)(ravel(keys)), want, 0));
    CHECK(close(vmap(vmap(sampler))(keys).reshape(want.shape()), want, 0));
  }
}

}  // namespace
}  // namespace weft::test
