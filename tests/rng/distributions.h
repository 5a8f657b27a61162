// Whether a sample has the distribution that it should.
#pragma once

#include <weft/ops.h>
#include <weft/random.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

#include "tests/support/catch.h"

namespace weft::test {

inline constexpr std::int64_t kDraws = 20000;

inline Array any_key() {
  return random::key(2024, GENERATE(random::Generator::kThreefry, random::Generator::kPhilox));
}

/// A distribution function. It has the range for a normal's far tail.
using Cdf = std::function<long double(long double)>;

/// The Kolmogorov-Smirnov test, for a sample that may each be `roundings` half steps of its dtype
/// from a true draw. A true sample passes 2.3 with probability 0.99995.
inline void check_distribution(const Array& sample, const Cdf& cdf, int roundings = 1,
                               Location where = Location::here()) {
  const DType dtype = sample.dtype();
  const int digits = dtype == f64 ? 53 : dtype == f32 ? 24 : dtype == f16 ? 11 : 8;
  std::vector<double> values = sample.to_vector<double>();
  std::sort(values.begin(), values.end());
  const auto n = static_cast<double>(values.size());
  long double distance = 0;
  double below = 0;
  for (const double x : values) {
    const long double step = x == 0 ? 0 : std::ldexp(roundings, std::ilogb(x) - digits);
    distance = std::max({distance, cdf(x - step) - below / n, (below + 1) / n - cdf(x + step)});
    ++below;
  }
  CAPTURE(where.line, dtype, values.front(), values.back());
  CHECK(distance * std::sqrt(n) < 2.3);
  CHECK(all(isfinite(sample)).item<bool>());
}

/// Each of 0, 1, ... must come up within four standard deviations of its expected count.
inline void check_frequencies(const Array& sample, const std::vector<double>& probabilities) {
  std::vector<double> counts(probabilities.size());
  for (const int value : sample.to_vector<int>()) ++counts.at(value);
  const auto n = static_cast<double>(sample.size());
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const double p = probabilities[i];
    CHECK(std::fabs(counts[i] - n * p) <= 4 * std::sqrt(n * p * (1 - p)));
  }
}

}  // namespace weft::test
