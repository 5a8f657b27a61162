// weft-vmap-bench: functions under vmap, in a C++ loop, in a scan and batched by hand, at
// batch sizes from 1 to 4,096. It prints CSV, with the seconds for a whole batch in each form.
#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <weft/time_vmap.h>
#include <weft/weft.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <functional>
#include <iostream>
#include <stdexcept>
#include <string>

#include "layers.h"
#include "nuts/nuts.h"

ABSL_FLAG(double, seconds, 0.15, "how long to time each form of each function at each batch size");
ABSL_FLAG(int, max_batch, 4096, "the largest batch size");
ABSL_FLAG(std::string, only, "", "time only the functions whose names start with this");

namespace bench {
namespace {

using Axes = std::vector<wf::MappedAxis>;

wf::TimeVmapOptions options(Axes in_axes) {
  return {.in_axes = std::move(in_axes), .seconds = absl::GetFlag(FLAGS_seconds)};
}

Array normal(const wf::Shape& shape) { return wf::random::normal(wf::random::key(0), shape); }

wf::VmapTimes time_elementwise(std::int64_t batch) {
  const auto f = [](const Array& x) { return x * x + 2 * x + 1; };
  return wf::time_vmap(f, f, std::tuple{normal({batch, 16})}, options({0}));
}

Mlp network() { return init_mlp(wf::random::key(1), {64, 128, 128, 10}); }

wf::VmapTimes time_mlp(std::int64_t batch) {
  return wf::time_vmap(mlp, mlp, std::tuple{network(), normal({batch, 64})},
                       options({wf::none, 0}));
}

/// Of each example's loss, by its input. That is also the gradient of the batch's total loss.
wf::VmapTimes time_gradient(std::int64_t batch) {
  const auto loss = [](const Array& x, const Mlp& layers) {
    return wf::sum(wf::square(mlp(layers, x)));
  };
  const auto gradient = wf::grad(loss);
  return wf::time_vmap(gradient, gradient, std::tuple{normal({batch, 64}), network()},
                       options({0, wf::none}));
}

/// By hand, one would draw the whole batch from one key. That gives other numbers, so it cannot be
/// checked against vmap, and is timed apart as a batch of one.
wf::VmapTimes time_random(std::int64_t batch) {
  constexpr std::int64_t kDraws = 256;
  const auto draw = [](const wf::Shape& shape) {
    return [shape](const Array& key) { return wf::random::normal(key, shape); };
  };
  const auto keys = [](std::int64_t count) {
    return std::tuple{wf::random::split(wf::random::key(2), count)};
  };
  wf::VmapTimes times = wf::time_vmap(draw({kDraws}), keys(batch), options({0}));
  times.by_hand = wf::time_vmap(draw({batch, kDraws}), keys(1), options({0})).loop;
  return times;
}

/// A recurrent net, whose inputs have time on axis 0 and the batch, if any, on axis 1.
wf::VmapTimes time_scan(std::int64_t batch) {
  constexpr int kSteps = 100;
  constexpr int kWidth = 16;
  const auto last_state = [](const Dense& cell, const Array& xs) {
    const auto step = [&](const Array& h, const Array& x) {
      return std::pair{wf::tanh(cell(h) + x), wf::none};
    };
    return wf::scan(step, wf::zeros_like(xs[0]), xs).first;
  };
  const Dense cell = init_dense(wf::random::key(3), kWidth, kWidth);
  return wf::time_vmap(last_state, last_state, std::tuple{cell, normal({kSteps, batch, kWidth})},
                       options({wf::none, 1}));
}

Array normal64(const wf::Shape& shape) { return wf::astype(normal(shape), wf::f64); }

/// A P A', which is most of a Kalman filter's prediction.
wf::VmapTimes time_sandwich(std::int64_t n, std::int64_t batch) {
  const auto f = [](const Array& a, const Array& p) {
    return wf::matmul(wf::matmul(a, p), wf::transpose(a));
  };
  return wf::time_vmap(f, std::tuple{normal64({batch, n, n}), normal64({batch, n, n})},
                       options({0, 0}));
}

/// Of a Kalman filter's likelihood, by its dynamics. It sees the first of n states, 20 times.
wf::VmapTimes time_filter(std::int64_t n, std::int64_t batch) {
  const auto loss = [n](const Array& a, const Array& track) {
    const auto step = [&](const std::pair<Array, Array>& belief, const Array& seen) {
      const Array mean = wf::matmul(a, belief.first);
      const Array spread =
          wf::matmul(wf::matmul(a, belief.second), wf::transpose(a)) + wf::eye(n, wf::f64);
      const Array variance = spread[0][0] + 1;
      const Array miss = seen - mean[0];
      const Array gain = spread[0] / variance;
      return std::pair{std::pair{mean + gain * miss, spread - wf::outer(gain, spread[0])},
                       miss * miss / variance + wf::log(variance)};
    };
    return wf::sum(
        wf::scan(step, std::pair{wf::zeros({n}, wf::f64), wf::eye(n, wf::f64)}, track).second);
  };
  return wf::time_vmap(wf::grad(loss),
                       std::tuple{normal64({batch, n, n}) / (2 * n), normal64({batch, 20})},
                       options({0, 0}));
}

/// Of the end of y' = tanh(A y), by A. Heun's method chooses its own steps.
wf::VmapTimes time_adaptive(std::int64_t n, std::int64_t batch) {
  using State = std::tuple<Array, Array, Array>;  // the time, the next step and y
  const auto loss = [](const Array& a, const Array& start) {
    const auto step = [&](const State& state) {
      const auto& [time, dt, y] = state;
      const Array first = wf::tanh(wf::matmul(a, y));
      const Array second = wf::tanh(wf::matmul(a, y + dt * first));
      const Array error = wf::stop_gradient(dt * wf::max(wf::abs(second - first))) / 1e-2;
      return State{wf::where(error < 1, time + dt, time),
                   dt * wf::clip(0.8 * wf::rsqrt(error), 0.2, 2),
                   wf::where(error < 1, y + dt / 2 * (first + second), y)};
    };
    const State first{wf::zeros({}, wf::f64), wf::full({}, 0.1, wf::f64), start};
    const auto goes_on = [](const State& state) { return std::get<0>(state) < 1; };
    return wf::sum(wf::square(std::get<2>(wf::while_loop(goes_on, step, first))));
  };
  return wf::time_vmap(wf::grad(loss),
                       std::tuple{normal64({batch, n, n}) / std::sqrt(n), normal64({batch, n})},
                       options({0, 0}));
}

/// Forty draws of NUTS from a curved density in n dimensions. Each chain's trees have their own
/// depths.
wf::VmapTimes time_nuts(std::int64_t n, std::int64_t batch) {
  const auto log_density = [](const Array& x) {
    return -0.5 * wf::sum(wf::square(x) + wf::square(wf::roll(x, 1) - 0.3 * wf::square(x)));
  };
  const auto chain = [&](const Array& key, const Array& start) {
    return nuts::sample(log_density, key, start, 20).draws;
  };
  return wf::time_vmap(
      chain, std::tuple{wf::random::split(wf::random::key(4), batch), normal64({batch, n})},
      options({0, 0}));
}

struct Subject {
  std::string name;
  std::function<wf::VmapTimes(std::int64_t batch)> time;
  int step = 4;  // from one batch size to the next
  std::int64_t least = 1, most = 4096;
};

std::vector<Subject> subjects() {
  std::vector<Subject> all = {{"elementwise", time_elementwise},
                              {"mlp", time_mlp},
                              {"gradient", time_gradient},
                              {"random", time_random},
                              {"scan", time_scan}};
  for (const auto& [name, time] : {std::pair{"sandwich_", &time_sandwich},
                                   {"filter_", &time_filter},
                                   {"adaptive_", &time_adaptive},
                                   {"nuts_", &time_nuts}}) {
    for (const int n : {2, 4, 9, 16, 32})
      all.push_back({name + std::to_string(n), std::bind_front(time, n), 8, 8, 512});
  }
  return all;
}

void print_csv() {
  std::cout << "function,batch,vmap_s,loop_s,scan_s,by_hand_s\n";
  for (const auto& [name, time, step, least, most] : subjects()) {
    if (!name.starts_with(absl::GetFlag(FLAGS_only))) continue;
    for (std::int64_t batch = least;
         batch <= std::min<std::int64_t>(most, absl::GetFlag(FLAGS_max_batch)); batch *= step) {
      const wf::VmapTimes times = time(batch);
      std::cout << name << ',' << batch << ',' << times.vmap << ',' << times.loop << ','
                << times.scan << ',' << times.by_hand.value_or(0) << '\n'
                << std::flush;
    }
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    if (absl::ParseCommandLine(argc, argv).size() > 1) {
      throw std::invalid_argument("it takes only --seconds=S, --max_batch=N and --only=NAME.");
    }
    weft::set_disk_cache(std::nullopt);
    bench::print_csv();
  } catch (const std::exception& error) {
    std::cerr << "weft-vmap-bench: " << error.what() << '\n';
    return 1;
  }
}
