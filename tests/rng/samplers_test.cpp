#include <weft/ops.h>
#include <weft/random.h>
#include <weft/vmap.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft::test {
namespace {

using random::Generator;

constexpr std::int64_t kDraws = 20000;

Array any_key() { return random::key(2024, GENERATE(Generator::kThreefry, Generator::kPhilox)); }

double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

/// The Kolmogorov-Smirnov test. A true sample passes 1.95 with probability 0.999.
void check_distribution(const Array& sample, const std::function<double(double)>& cdf) {
  std::vector<double> values = sample.to_vector<double>();
  std::sort(values.begin(), values.end());
  const auto n = static_cast<double>(values.size());
  double distance = 0;
  double below = 0;
  for (const double x : values) {
    distance = std::max({distance, cdf(x) - below / n, (below + 1) / n - cdf(x)});
    ++below;
  }
  CHECK(distance * std::sqrt(n) < 1.95);
  CHECK(all(isfinite(sample)).item<bool>());
}

/// Each of 0, 1, ... must come up within four standard deviations of its expected count.
void check_frequencies(const Array& sample, const std::vector<double>& probabilities) {
  std::vector<double> counts(probabilities.size());
  for (const int value : sample.to_vector<int>()) ++counts.at(value);
  const auto n = static_cast<double>(sample.size());
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const double p = probabilities[i];
    CHECK(std::fabs(counts[i] - n * p) <= 4 * std::sqrt(n * p * (1 - p)));
  }
}

TEST_CASE("continuous samplers have their distributions") {
  const Array key = any_key();
  const DType dtype = GENERATE(f32, f64);
  check_distribution(random::uniform(key, {kDraws}, dtype, -1, 3),
                     [](double x) { return (x + 1) / 4; });
  check_distribution(random::normal(key, {kDraws}, dtype), normal_cdf);
  check_distribution(random::exponential(key, {kDraws}, dtype),
                     [](double x) { return -std::expm1(-x); });
  check_distribution(random::gumbel(key, {kDraws}, dtype),
                     [](double x) { return std::exp(-std::exp(-x)); });
  check_distribution(random::truncated_normal(key, -1, 2, {kDraws}, dtype), [](double x) {
    return (normal_cdf(x) - normal_cdf(-1)) / (normal_cdf(2) - normal_cdf(-1));
  });
  check_distribution(random::truncated_normal(key, -INFINITY, 0, {kDraws}, dtype),
                     [](double x) { return 2 * normal_cdf(x); });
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
