// Linear algebra, FFTs, special functions and rejection samplers: the workloads of science.py.
#include <numbers>

#include "layers.h"

namespace bench {
namespace {

namespace la = wf::linalg;
using wf::f32;
using wf::f64;
using wf::matmul;
using wf::Slice;
using wf::transpose;
using Pair = std::pair<Array, Array>;

Array eye(int n) { return wf::eye(n, f64); }

Array gaussian_nll(const Array& factor, const Array& residual) {
  const Array white = la::solve_triangular(factor, residual);
  return matmul(0.5 * white, white) + wf::sum(wf::log(wf::diagonal(factor)));
}

Array kalman_nll(const Pair& model, const Array& ys) {
  const Array& a = model.first;
  const Array& c = model.second;
  const auto step = [&](const Pair& belief, const Array& y) {
    const Array mean = matmul(a, belief.first);
    Array cov = matmul(matmul(a, belief.second), transpose(a)) + 0.1 * eye(6);
    const Array factor = la::cholesky(matmul(matmul(c, cov), transpose(c)) + 0.5 * eye(3));
    const Array gain = transpose(la::cho_solve(factor, matmul(c, cov)));
    const Array residual = y - matmul(c, mean);
    cov -= matmul(matmul(gain, c), cov);
    return std::pair{Pair{mean + matmul(gain, residual), (cov + transpose(cov)) / 2},
                     gaussian_nll(factor, residual)};
  };
  return wf::mean(wf::scan(step, Pair{wf::zeros({6}, f64), eye(6)}, ys).second);
}

/// With no tracks there is no vmap.
CasePtr kalman_grad(int tracks, int steps) {
  const auto [k_a, k_c, k_y] = split_key<3>(wf::random::key(20));
  const Pair model{0.9 * eye(6) + 0.03 * wf::random::normal(k_a, {6, 6}, f64),
                   wf::random::normal(k_c, {3, 6}, f64)};
  if (tracks == 0) {
    return make_case(wf::value_and_grad(kalman_nll), model,
                     wf::random::normal(k_y, {steps, 3}, f64));
  }
  const Array gains = wf::linspace(0.9, 1, tracks, f64).reshape({tracks, 1, 1});
  return make_case(wf::vmap(wf::value_and_grad(kalman_nll)),
                   wf::tree::map([&](const Array& x) { return x * gains; }, model),
                   wf::random::normal(k_y, {tracks, steps, 3}, f64));
}

Array move(const Array& x, const Array& u) {
  const Array thrust = 9.81 + u[0] + u[1];
  const Array push =
      wf::stack({-thrust * wf::sin(x[2]), thrust * wf::cos(x[2]) - 9.81, 4 * (u[1] - u[0])});
  return x + 0.02 * wf::concatenate({x[Slice{3}], push});
}

std::pair<Pair, Pair> ilqr_backward(const Pair& value, const Pair& point) {
  const auto& [slope, curve] = value;
  const auto& [x, u] = point;
  const Array a = wf::jacfwd<0>(move)(x, u);
  const Array b = wf::jacfwd<1>(move)(x, u);
  const Array q_u = 0.1 * u + matmul(transpose(b), slope);
  const Array q_ux = matmul(matmul(transpose(b), curve), a);
  const Array q_uu = 0.1 * eye(2) + matmul(matmul(transpose(b), curve), b);
  const Array shift = -la::solve(q_uu, q_u);
  const Array gain = -la::solve(q_uu, q_ux);
  return {{x + matmul(transpose(a), slope) + matmul(transpose(q_ux), shift),
           eye(6) + matmul(matmul(transpose(a), curve), a) + matmul(transpose(q_ux), gain)},
          {shift, gain}};
}

CasePtr ilqr() {
  using Path = std::pair<Array, Pair>;
  const auto forward = [](const Array& x, const std::pair<Pair, Pair>& plan) {
    const auto& [old_x, old_u] = plan.first;
    const auto& [shift, gain] = plan.second;
    const Array u = old_u + 0.5 * shift + matmul(gain, x - old_x);
    return Path{move(x, u), {x, u}};
  };
  const auto solve = [=](const Array& start, const Array& us) {
    const auto improve = [&](const Path& path, wf::None) {
      const Pair policy =
          wf::scan(ilqr_backward, Pair{path.first, eye(6)}, path.second, {.reverse = true}).second;
      return std::pair{wf::scan(forward, start, std::pair{path.second, policy}), wf::none};
    };
    const Path first = wf::scan(
        [](const Array& x, const Array& u) { return Path{move(x, u), {x, u}}; }, start, us);
    return wf::scan(improve, first, wf::none, {.length = 5}).first.second.second;
  };
  return make_case(solve, 0.3 * wf::random::normal(wf::random::key(21), {6}, f64),
                   wf::zeros({50, 2}, f64));
}

CasePtr stiff_vmap() {
  const auto solve = [](const Array& rates) {
    const auto change = [&](const Array& y) {
      const Array a = 0.04 * rates[0] * y[0];
      const Array b = 1e4 * rates[1] * y[1] * y[2];
      const Array c = 3e7 * rates[2] * y[1] * y[1];
      return wf::stack({b - a, a - b - c, c});
    };
    const auto step = [&](const Array& old, const Array& dt) {
      const auto newton = [&](const Array& /*i*/, const Array& y) {
        return y - la::solve(eye(3) - dt * wf::jacfwd(change)(y), y - old - dt * change(y));
      };
      return std::pair{wf::fori_loop(0, 3, newton, old), wf::none};
    };
    const Array last =
        wf::scan(step, wf::array({1.0, 0.0, 0.0}), wf::exp(wf::linspace(-12, 2, 100, f64))).first;
    return last * wf::array({1.0, 1e5, 3.0});
  };
  return make_case(wf::vmap(solve),
                   wf::random::uniform(wf::random::key(22), {1024, 3}, f64, 0.5, 1.5));
}

CasePtr solve_vmap_grad() {
  const auto [k_a, k_b] = split_key<2>(wf::random::key(23));
  const auto one = wf::value_and_grad<0, 1>(
      [](const Array& a, const Array& b) { return wf::sum(wf::square(la::solve(a, b))); });
  return make_case(wf::vmap(one),
                   wf::random::uniform(k_a, {100'000, 4, 4}, f32, -1, 1) + 4 * wf::eye(4),
                   wf::random::normal(k_b, {100'000, 4}));
}

CasePtr svd_vmap() {
  const auto rotation = [](const Array& m) {
    const auto [u, stretches, vt] = la::svd(m);
    return Pair{matmul(u, vt), stretches};
  };
  const Array noise = wf::random::uniform(wf::random::key(24), {50'000, 3, 3}, f32, -0.3, 0.3);
  return make_case(wf::vmap(rotation), wf::eye(3) + noise);
}

CasePtr gp_grad() {
  const auto [k_x, k_y] = split_key<2>(wf::random::key(25));
  const auto nll = [](const Array& logs, const Array& x, const Array& y) {
    const Array scaled = x * wf::exp(logs[Slice{0, 4}]);
    const Array gaps = wf::expand_dims(scaled, 1) - wf::expand_dims(scaled, 0);
    const Array kernel = wf::exp(logs[4] - wf::sum(wf::square(gaps), -1));
    return gaussian_nll(la::cholesky(kernel + wf::exp(logs[5]) * wf::eye(x.shape(0), f64)), y);
  };
  return make_case(wf::value_and_grad(nll), wf::full({6}, -0.5, f64),
                   wf::random::normal(k_x, {1500, 4}, f64), wf::random::normal(k_y, {1500}, f64));
}

Array spectrogram(const Array& x, int size) {
  const Array starts = wf::arange(0, x.shape(0) - size + 1, size / 4);
  const Array window = wf::square(wf::sin(wf::arange(size, f32) * (std::numbers::pi / size)));
  const auto frame = [&](const Array& start) { return wf::dynamic_slice(x, {start}, {size}); };
  const Array z = wf::fft::rfft(wf::vmap(frame)(starts) * window);
  return wf::log(wf::square(wf::real(z)) + wf::square(wf::imag(z)) + 1);
}

CasePtr stft_loss_grad() {
  const auto loss = [](const Array& x, const Array& target) {
    const auto gap = [&](int n) {
      return wf::mean(wf::square(spectrogram(x, n) - spectrogram(target, n)));
    };
    return gap(256) + gap(1024) + gap(2048);
  };
  const Array clips = wf::random::normal(wf::random::key(26), {2, 8, 32768});
  return make_case(wf::vmap(wf::value_and_grad(loss)), clips[0], clips[1]);
}

CasePtr spectral_pde_grad() {
  const auto energy = [](const Array& u) {
    const Array k = wf::arange(129, f64) / 16;
    const auto step = [&](const Array& z, wf::None) {
      const Array square = wf::fft::rfft(wf::square(wf::fft::irfft(z, {.n = 256})));
      const Array decay = wf::exp(0.05 * (wf::power(k, 2) - wf::power(k, 4)));
      return std::pair{(z - wf::complex(0, 0.025) * k * square) * decay, wf::none};
    };
    const Array last = wf::scan(step, wf::fft::rfft(u), wf::none, {.length = 200}).first;
    return wf::mean(wf::square(wf::fft::irfft(last, {.n = 256})));
  };
  return make_case(wf::vmap(wf::value_and_grad(energy)),
                   wf::random::normal(wf::random::key(27), {32, 256}, f64));
}

CasePtr counts_grad() {
  const auto [k_x, k_y, k_w] = split_key<3>(wf::random::key(28));
  const auto nll = [](const Array& w, const Array& x, const Array& y) {
    const Array mean = wf::exp(matmul(x, w[Slice{0, 8}]));
    const Array r = wf::exp(matmul(x, w[Slice{8}]));
    return -wf::mean(wf::lgamma(y + r) - wf::lgamma(r) - r * wf::log1p(mean / r) -
                     y * wf::log1p(r / mean));
  };
  return make_case(wf::vmap(wf::value_and_grad(nll), {.in_axes = {0, wf::none, wf::none}}),
                   0.2 * wf::random::normal(k_w, {16, 16}, f64),
                   wf::random::normal(k_x, {20'000, 8}, f64),
                   wf::floor(wf::random::uniform(k_y, {20'000}, f64, 0, 30)));
}

CasePtr gamma_poisson_vmap() {
  const auto draw = [](const Array& key, const Array& shape) {
    const auto [k_rate, k_count] = split_key<2>(key);
    return wf::random::poisson(k_count, 4 * wf::random::gamma(k_rate, shape));
  };
  const auto [k_draws, k_shapes] = split_key<2>(wf::random::key(29));
  return make_case(wf::vmap(draw), wf::random::split(k_draws, 200'000),
                   wf::random::uniform(k_shapes, {200'000}, f32, 0.2, 8));
}

}  // namespace

std::vector<Workload> science_workloads() {
  return {{"kalman_grad", [] { return kalman_grad(0, 10'000); }},
          {"kalman_vmap_grad", [] { return kalman_grad(256, 200); }},
          {"ilqr", ilqr},
          {"stiff_vmap", stiff_vmap},
          {"solve_vmap_grad", solve_vmap_grad},
          {"svd_vmap", svd_vmap},
          {"gp_grad", gp_grad},
          {"stft_loss_grad", stft_loss_grad},
          {"spectral_pde_grad", spectral_pde_grad},
          {"counts_grad", counts_grad},
          {"gamma_poisson_vmap", gamma_poisson_vmap}};
}

}  // namespace bench
