// The Adam optimiser, for any tree of parameters.
#pragma once

#include <weft/weft.h>

namespace audio {

namespace wf = weft;

template <class Params>
struct Adam {
  Params params;
  Params mean, square;  ///< Running averages of the gradient and of its square.
  wf::Array count;      ///< Of updates so far.
};

template <class Params>
Adam<Params> init_adam(const Params& params) {
  return {params, wf::tree::map(wf::zeros_like, params), wf::tree::map(wf::zeros_like, params), 0};
}

template <class Params>
Adam<Params> update(const Adam<Params>& adam, const Params& grads, const wf::Array& rate) {
  constexpr double kBeta1 = 0.9;
  constexpr double kBeta2 = 0.99;
  constexpr double kEpsilon = 1e-8;
  const wf::Array count = adam.count + 1;

  const auto next_mean = [&](const wf::Array& m, const wf::Array& g) {
    return kBeta1 * m + (1 - kBeta1) * g;
  };
  const auto next_square = [&](const wf::Array& v, const wf::Array& g) {
    return kBeta2 * v + (1 - kBeta2) * g * g;
  };
  const auto next_param = [&](const wf::Array& p, const wf::Array& m, const wf::Array& v) {
    const wf::Array m_hat = m / (1 - wf::power(kBeta1, count));
    const wf::Array v_hat = v / (1 - wf::power(kBeta2, count));
    return p - rate * m_hat / (wf::sqrt(v_hat) + kEpsilon);
  };

  const Params mean = wf::tree::map(next_mean, adam.mean, grads);
  const Params square = wf::tree::map(next_square, adam.square, grads);
  return {wf::tree::map(next_param, adam.params, mean, square), mean, square, count};
}

}  // namespace audio
