// How much privacy DP-SGD spends, by Renyi differential privacy.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace private_sgd {

/// The Renyi divergence of one step, at a whole order (Mironov, Talwar and Zhang, 2019): with k
/// binomial(order, rate), it is log E[exp((k^2 - k) / (2 noise^2))] / (order - 1).
inline double step_divergence(double rate, double noise, int order) {
  if (noise == 0) return std::numeric_limits<double>::infinity();
  if (rate == 1) return order / (2 * noise * noise);
  std::vector<double> log_terms;
  for (int k = 0; k <= order; ++k) {
    const double ways = std::lgamma(order + 1) - std::lgamma(k + 1) - std::lgamma(order - k + 1);
    log_terms.push_back(ways + k * std::log(rate) + (order - k) * std::log1p(-rate) +
                        (k * k - k) / (2 * noise * noise));
  }
  const double largest = *std::max_element(log_terms.begin(), log_terms.end());
  double total = 0;
  for (const double term : log_terms) total += std::exp(term - largest);
  return (largest + std::log(total)) / (order - 1);
}

/// Sums over a sample of the examples, each published with Gaussian noise.
struct Releases {
  double rate;   ///< The probability that an example is in a sample.
  double noise;  ///< Its standard deviation, over the most that one example adds to a sum.
  int count;
};

/// An epsilon for which all of these are (epsilon, delta)-private, against adding or removing one
/// example. Divergences add up over steps, and each order gives a bound (Balle and others, 2020).
inline double epsilon(const std::vector<Releases>& all, double delta) {
  constexpr int kMaxOrder = 256;
  double best = std::numeric_limits<double>::infinity();
  for (int order = 2; order <= kMaxOrder; ++order) {
    double bound = std::log1p(-1.0 / order) - std::log(delta * order) / (order - 1);
    for (const auto& [rate, noise, count] : all)
      bound += count * step_divergence(rate, noise, order);
    best = std::min(best, bound);
  }
  return std::max(best, 0.0);
}

/// The least noise with which `count` sums over every example, after those `spent`, stay within
/// `budget`.
inline double noise_within(double budget, double delta, std::vector<Releases> spent, int count) {
  if (std::isinf(budget)) return 0;
  double too_little = 0;
  double enough = 1e12;
  spent.push_back({1, enough, count});
  for (int halving = 0; halving < 64; ++halving) {
    spent.back().noise = (too_little + enough) / 2;
    (epsilon(spent, delta) <= budget ? enough : too_little) = spent.back().noise;
  }
  return enough;
}

}  // namespace private_sgd
