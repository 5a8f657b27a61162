// Samples Rubin's model of coaching at eight schools (1981), with a chain in each lane of a vmap.
#include <cstdint>
#include <cstdio>
#include <string>

#include "common/program.h"
#include "nuts.h"

ABSL_FLAG(int, chains, 16, "independent chains");
ABSL_FLAG(int, draws, 1000, "kept from each chain, after as many that tune it");
ABSL_FLAG(std::uint32_t, seed, 0, "for the chains");

namespace {

namespace wf = weft;
using wf::Array;
using wf::f64;
using wf::Slice;

constexpr int kParameters = 10;

/// The mean effect mu, its spread tau and each school's effect, from coordinates of about unit
/// scale.
Array parameters(const Array& x) {
  const Array mean = 5 * x[0];
  const Array spread = 5 * wf::exp(x[1]);
  return wf::concatenate({wf::stack({mean, spread}), mean + spread * x[Slice{2}]});
}

/// The mean is normal and the spread is half-Cauchy, both with scale 5.
Array log_density(const Array& x) {
  const Array measured = wf::array({28, 8, -3, 7, -1, 1, 18, 12});
  const Array errors = wf::array({15, 10, 16, 11, 9, 11, 10, 18});
  const Array misfit = (measured - parameters(x)[Slice{2}]) / errors;
  return x[1] - wf::softplus(2 * x[1]) -
         0.5 * (wf::square(x[0]) + wf::sum(wf::square(x[Slice{2}]) + wf::square(misfit)));
}

/// Of one parameter's [chain, draw]: its mean, deviation, R-hat and effective sample size. Each
/// chain counts as two halves, and correlations are added up by Geyer's monotone rule.
Array summarise(const Array& draws) {
  const std::int64_t n = draws.shape(1) / 4 * 2;
  const Array halves = draws[{Slice{}, Slice{0, 2 * n}}].reshape({-1, n});
  const Array means = wf::mean(halves, 1, true);
  const Array power = wf::square(wf::abs(wf::fft::rfft(halves - means, {.n = 2 * n})));
  const Array covariances = wf::fft::irfft(wf::mean(power, 0))[Slice{0, n}] / n;
  const Array within = covariances[0] * n / (n - 1);
  const Array total = covariances[0] + wf::var(means) * means.size() / (means.size() - 1);
  const Array pairs = wf::sum((1 - (within - covariances) / total).reshape({-1, 2}), 1);
  const Array time = 2 * wf::sum(wf::relu(wf::cummin(pairs))) - 1;
  return wf::stack(
      {wf::mean(means), wf::sqrt(total), wf::sqrt(total / within), halves.size() / time});
}

void run() {
  const int draws = example::flag_within(FLAGS_draws, 20, 1'000'000);
  const int chains = example::flag_within(FLAGS_chains, 1, 4'000'000 / draws);
  const auto one_chain = [&](const Array& key) {
    const Array keys = wf::random::split(key);
    const Array start = wf::random::uniform(keys[0], {kParameters}, f64, -2, 2);
    const nuts::Chain chain = nuts::sample(log_density, keys[1], start, draws);
    return nuts::Chain{wf::vmap(parameters)(chain.draws), chain.divergences};
  };
  const nuts::Chain all = wf::jit(wf::vmap(one_chain))(
      wf::random::split(wf::random::key(absl::GetFlag(FLAGS_seed)), chains));
  const auto rows = wf::jit(wf::vmap(summarise, {.in_axes = {2}}))(all.draws).to_vector<double>();

  std::printf("%-9s %7s %7s %7s %9s\n", "", "mean", "sd", "R-hat", "ESS");
  for (std::size_t i = 0; i < kParameters; ++i) {
    const std::string name = i == 0 ? "mu" : i == 1 ? "tau" : "school_" + std::to_string(i - 1);
    const double* row = &rows[4 * i];
    std::printf("%-9s %7.2f %7.2f %7.3f %9.0f\n", name.c_str(), row[0], row[1], row[2], row[3]);
  }
  std::printf("%d of %d draws diverged\n", wf::sum(all.divergences).item<int>(), chains * draws);
}

}  // namespace

int main(int argc, char** argv) {
  return example::run_program(
      argc, argv,
      "Usage: weft-nuts [FLAGS]\n"
      "Samples the eight schools model, and says how well the chains mixed.",
      run);
}
