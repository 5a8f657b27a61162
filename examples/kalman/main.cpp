// Fits the noise of an extended Kalman filter to many tracks, by the gradient of their likelihood.
//
// Targets drift in a plane. A radar at the origin measures the range and the bearing of each.
#include <weft/weft.h>

#include <cstdint>
#include <cstdio>
#include <numbers>
#include <utility>

#include "common/program.h"
#include "common/progress.h"

ABSL_FLAG(int, tracks, 128, "independent targets");
ABSL_FLAG(int, length, 100, "measurements of each");
ABSL_FLAG(int, steps, 200, "steps of Adam");
ABSL_FLAG(std::uint32_t, seed, 0, "for the tracks");

namespace {

namespace wf = weft;
namespace la = wf::linalg;
using wf::Array;
using wf::f64;
using wf::matmul;
using wf::transpose;

/// Standard deviations: of each step's change in velocity, of a range, and of a bearing.
struct Noise {
  Array push, range, bearing;

  Array of_motion() const { return wf::diag(wf::square(wf::stack({0, 0, push, push}))); }
  Array of_radar() const { return wf::diag(wf::square(wf::stack({range, bearing}))); }
};

/// About the state, which is (x, y, vx, vy).
struct Belief {
  Array mean, covariance;
};

Belief prior() {
  return {wf::array({200.0, 0.0, 0.0, 0.0}), wf::diag(wf::array({9.0, 9.0, 1.0, 1.0}))};
}
Array motion() { return wf::eye(4, f64) + wf::eye(4, 4, 2, f64); }
Array measure(const Array& x) { return wf::stack({wf::hypot(x[0], x[1]), wf::atan2(x[1], x[0])}); }

Array simulate(const Array& key, const Noise& noise, int length) {
  const auto step = [&](const Array& x, const Array& step_key) {
    const Array z = wf::random::normal(step_key, {4}, f64);
    const Array next = matmul(motion(), x) + noise.push * wf::stack({0, 0, z[0], z[1]});
    return std::pair{next, measure(next) + wf::stack({noise.range * z[2], noise.bearing * z[3]})};
  };
  const Array keys = wf::random::split(key);
  const Array start = wf::random::multivariate_normal(keys[0], prior().mean, prior().covariance);
  return wf::scan(step, start, wf::random::split(keys[1], length)).second;
}

/// The next belief, and the measurement's negative log-likelihood less a constant.
std::pair<Belief, Array> filter(const Noise& noise, const Belief& belief, const Array& seen) {
  const Array mean = matmul(motion(), belief.mean);
  const Array p =
      matmul(matmul(motion(), belief.covariance), transpose(motion())) + noise.of_motion();
  const Array h = wf::jacfwd(measure)(mean);
  const Array gap = seen - measure(mean);
  const double turn = 2 * std::numbers::pi;
  const Array surprise = wf::stack({gap[0], gap[1] - turn * wf::round(gap[1] / turn)});

  const Array factor = la::cholesky(matmul(matmul(h, p), transpose(h)) + noise.of_radar());
  const Array white = la::solve_triangular(factor, surprise);
  const Array gain = transpose(la::solve_triangular(factor, matmul(h, p)));
  return {{mean + matmul(gain, white), p - matmul(gain, transpose(gain))},
          0.5 * matmul(white, white) + wf::sum(wf::log(wf::diagonal(factor)))};
}

Noise from_logarithms(const Array& x) { return {wf::exp(x[0]), wf::exp(x[1]), wf::exp(x[2])}; }

Array loss(const Array& logarithms, const Array& tracks) {
  const auto step = [&](const Belief& belief, const Array& seen) {
    return filter(from_logarithms(logarithms), belief, seen);
  };
  return wf::mean(
      wf::vmap([&](const Array& track) { return wf::scan(step, prior(), track).second; })(tracks));
}

void print(const char* title, const Noise& noise) {
  std::printf("%-6s  push %.4f  range %.4f  bearing %.4f\n", title, noise.push.item<double>(),
              noise.range.item<double>(), noise.bearing.item<double>());
}

void run() {
  const int length = example::flag_within(FLAGS_length, 1, 10'000);
  const int count = example::flag_within(FLAGS_tracks, 1, 4'000'000 / length);
  const int steps = example::flag_within(FLAGS_steps, 1, 1'000'000);
  const Noise truth = from_logarithms(wf::log(wf::array({0.05, 2.0, 0.01})));
  const Array tracks = wf::jit(wf::vmap([&](const Array& key) {
    return simulate(key, truth, length);
  }))(wf::random::split(wf::random::key(absl::GetFlag(FLAGS_seed)), count));

  using Adam = wf::optim::Adam<Array>;
  const auto step = wf::jit([&](const Adam& adam, const Array& data) {
    const auto [value, slope] = wf::value_and_grad(loss)(adam.params, data);
    const Array rate = 0.1 * wf::optim::warmup_cosine(adam.count, 0, steps);
    return std::pair{wf::optim::adam(adam, slope, rate), value};
  });
  // A filter that trusts its radar too much loses its targets, so the first guess is too large.
  Adam adam = wf::optim::init_adam(wf::log(wf::array({0.5, 10.0, 0.05})));
  example::Progress progress(steps, count * length, "measurements");
  for (int i = 0; i < steps; ++i) {
    auto [next, value] = step(adam, tracks);
    adam = std::move(next);
    progress.step(value.item<double>());
  }
  print("true", truth);
  print("fitted", from_logarithms(adam.params));
}

}  // namespace

int main(int argc, char** argv) {
  return example::run_program(argc, argv,
                              "Usage: weft-kalman [FLAGS]\n"
                              "Fits an extended Kalman filter's noise to simulated radar tracks.",
                              run);
}
