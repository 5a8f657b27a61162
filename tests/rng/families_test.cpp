// The samplers whose shape depends on a parameter.
#include <weft/testing.h>
#include <weft/weft.h>

#include <cmath>
#include <numbers>
#include <tuple>
#include <vector>

#include "tests/rng/distributions.h"
#include "tests/support/arrays.h"
#include "tests/support/cuda.h"

namespace weft::test {
namespace {

using std::numbers::pi;

/// A distribution function of its own sample is uniform.
void check_uniform(const Array& masses) {
  check_distribution(masses, [](long double u) { return u; });
}

/// A count is spread evenly over its step of the distribution function.
void check_counts(const Array& counts, const std::function<Array(const Array&)>& up_to) {
  const Array k = counts.astype(f64);
  const Array before = where(k > 0, up_to(k - 1), 0);
  check_uniform(before + random::uniform(random::key(1), k.shape(), f64) * (up_to(k) - before));
}

TEST_CASE("gamma has its distribution for tiny and huge shapes") {
  const Array key = any_key();
  for (const double a : {0.02, 0.5, 1.0, 3.0, 1e3, 1e12}) {
    CAPTURE(a);
    check_uniform(gammainc(a, random::gamma(key, a, {kDraws}, f64)));
  }
  // As the shape vanishes, x^a becomes uniform.
  check_uniform(exp(1e-30 * random::loggamma(key, 1e-30, {kDraws}).astype(f64)));
  check_distribution(random::chisquare(key, 2, {kDraws}),
                     [](long double x) { return -std::expm1(-x / 2); });
}

TEST_CASE("what is made of gammas has its distribution") {
  const Array key = any_key();
  for (const auto& [a, b] : {std::pair{0.05, 3.0}, {2.0, 2.0}, {1e6, 3e6}}) {
    check_uniform(betainc(a, b, random::beta(key, a, b, {kDraws}, f64)));
  }
  check_frequencies(random::beta(key, 1e-9, 3e-9, {kDraws}) > 0.5, {0.75, 0.25});
  const Array shares = random::dirichlet(key, array({0.3, 1.0, 4.0}), {kDraws});
  check_uniform(betainc(0.3, 5, shares[{Slice{}, 0}]));
  CHECK(close(sum(random::dirichlet(key, full({4}, 1e-8), {9}), 1), ones({9})));
  check_distribution(random::student_t(key, 2, {kDraws}),
                     [](long double x) { return 0.5 + x / (2 * std::sqrt(2 + x * x)); });
}

TEST_CASE("laplace, cauchy and multivariate_normal have their distributions") {
  const Array key = any_key();
  const DType dtype = GENERATE(bf16, f32, f64);
  check_distribution(random::laplace(key, {kDraws}, dtype),
                     [](long double x) { return x < 0 ? std::exp(x) / 2 : 1 - std::exp(-x) / 2; });
  check_distribution(random::cauchy(key, {kDraws}, dtype),
                     [](long double x) { return 0.5 + std::atan(x) / pi; });
  const Array x =
      random::multivariate_normal(key, array({1.0, -1.0}), array({{4, 1}, {1, 2}}), {kDraws});
  check_uniform(ndtr((matmul(x, array({1, -1})) - 2) / 2));
}

TEST_CASE("counts have their distributions for small and huge means") {
  const Array key = any_key();
  for (const double rate : {1e-3, 2.0, 9.9, 10.0, 300.0, 1e13}) {
    CAPTURE(rate);
    check_counts(random::poisson(key, rate, {kDraws}, i64),
                 [&](const Array& k) { return gammaincc(k + 1, rate); });
  }
  for (const auto& [n, p] :
       {std::pair{5.0, 0.3}, {21.0, 0.5}, {1e3, 0.97}, {1e12, 1e-12}, {1e12, 0.4}}) {
    CAPTURE(n, p);
    check_counts(random::binomial(key, n, p, {kDraws}, i64), [n = n, p = p](const Array& k) {
      return where(k < n, 1 - betainc(k + 1, n - k, p), 1);
    });
  }
  const Array counts = random::multinomial(key, 2, array({1, 0, 3}), {kDraws});
  CHECK(all(sum(counts, 1) == 2 && counts[{Slice{}, 1}] == 0).item<bool>());
  CHECK(sum(random::multinomial(key, 10, array({1e308, 1e308}))).item<int>() == 10);
  check_frequencies(counts[{Slice{}, 2}], {1.0 / 16, 6.0 / 16, 9.0 / 16});
}

TEST_CASE("choice follows its weights, with replacement and without") {
  const Array key = any_key();
  check_frequencies(random::choice(key, 3, {kDraws}), {1.0 / 3, 1.0 / 3, 1.0 / 3});
  const Array p = array({1, 0, 2, 1});
  check_frequencies(random::choice(key, 4, {kDraws}, {.p = p}), {0.25, 0, 0.5, 0.25});
  const Array pairs = vmap([&](const Array& k) { return random::choice(k, 4, {2}, {false, p}); })(
      random::split(key, kDraws));
  CHECK(all(diff(pairs) != 0).item<bool>());
  check_frequencies(pairs[{Slice{}, 1}], {1.0 / 3, 0, 1.0 / 3, 1.0 / 3});
  CHECK_THROWS_WITH(random::choice(key, 2, {3}, {.replace = false}), WEFT_CONTAINS("replace"));
}

TEST_CASE("a gamma draw's derivative keeps its quantile") {
  const Array key = random::key(3);
  const auto quantiles = [&](const Array& a) { return gammainc(a, random::gamma(key, a)); };
  const Array a = array({0.05, 0.7, 1.0, 4.0, 90.0});
  const auto moved = [&](const Array& x) {
    return (gammainc(a + 1e-6, x) - gammainc(a - 1e-6, x)) / 2e-6;
  };
  const Array x = random::gamma(key, a);
  const Array density = exp((a - 1) * log(x) - x - lgamma(a));
  const Array slope = grad([&](const Array& v) { return sum(random::gamma(key, v)); })(a);
  CHECK(close(slope * density, -moved(x), 1e-7));
  CHECK(close(grad([&](const Array& v) { return sum(quantiles(v)); })(a), zeros_like(a), 1e-12));

  const auto total = [&](const Array& v) { return sum(random::gamma(key, v)); };
  const Array huge = array({0.99e8, 1.01e8, 1e32});
  CHECK(close(grad(total)(huge), sqrt(random::gamma(key, huge) / huge), 1e-8));

  // The mean of x^2 is a (a + 1).
  const auto second_moment = [&](const Array& v) {
    return mean(square(random::gamma(key, v, {kDraws})));
  };
  CHECK(close(jit(grad(grad(second_moment)))(full({}, 2.5, f64)), full({}, 2, f64), 0.02));
}

TEST_CASE("a parameter outside its domain is an error, or spoils its own element") {
  const Array key = random::key(0);
  CHECK_THROWS_WITH(random::gamma(key, 0), WEFT_CONTAINS("positive"));
  CHECK_THROWS_WITH(random::binomial(key, 2.5, 0.5), WEFT_CONTAINS("whole number"));
  CHECK_THROWS_WITH(random::poisson(key, 1e12), WEFT_CONTAINS("wider dtype"));
  const Array odd = array<double>({-1, NAN, 0});
  CHECK(all(isnan(random::gamma(key, odd))).item<bool>());
  CHECK(close(random::poisson(key, odd), array({-1, -1, 0})));
  CHECK(close(random::binomial(key, 4, odd + 1), array({0, -1, 4})));
}

TEST_CASE("rejection samplers give the CPU's draws on a GPU", "[cuda]") {
  const auto f = jit([](const Array& key, const Array& a) {
    return std::vector{random::gamma(key, a), random::poisson(key, a),
                       random::binomial(key, 90, a / 40)};
  });
  const Array a = linspace(0.1, 30, 50, f64);
  const auto want = f(random::key(0), a);
  const DeviceScope scope(cuda_device());
  CHECK(close(f(random::key(0), a), want, 1e-12));
}

}  // namespace
}  // namespace weft::test
