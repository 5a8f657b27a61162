// The gradient of DP-SGD (Abadi and others, 2016), for any model.
#pragma once

#include <weft/weft.h>

#include <cmath>
#include <cstdint>

namespace private_sgd {

namespace wf = weft;

struct Mechanism {
  double sampling_rate;  ///< Each example joins each batch with this probability, independently.
  double clip;           ///< The greatest norm of one example's gradient.
  double noise;          ///< The noise's standard deviation, as a multiple of `clip`.
  double batch;  ///< What a batch's size is expected to be. It must not come from the exact count
                 ///< of examples.
};

/// The sum of the clipped gradients of `loss(params, row)`, over the rows at which `chosen` is
/// true.
///
/// Shapes are static but the batch's size is random, and a cap on it would spoil the privacy
/// analysis. So a loop takes the chosen rows a chunk at a time, for as long as there are any. So
/// that its time does not tell the size, it goes on until six standard deviations above the mean.
template <class Loss, class Params>
Params clipped_sum(const Loss& loss, const Params& params, const wf::Array& chosen,
                   const Mechanism& mechanism) {
  constexpr int kChunk = 32;
  const std::int64_t size = chosen.size();
  const wf::Array count = wf::sum(chosen);
  const wf::Array places = wf::where(chosen, wf::cumsum(chosen) - 1, size);  // `size` is dropped
  const wf::Array rows = wf::scatter_set(wf::zeros({size}, wf::i32), places, wf::arange(size));

  const auto clipped = [&](const wf::Array& place) {
    const Params grads = wf::grad(loss)(params, rows[place]);
    // A gradient that overflowed has no bound, and would give its example away.
    const wf::Array counts = place < count && wf::isfinite(wf::optim::global_norm(grads));
    return wf::tree::map([&](const wf::Array& g) { return wf::where(counts, g, 0); },
                         wf::optim::clip_by_global_norm(grads, mechanism.clip));
  };
  const auto add_chunk = [&](const wf::Array& i, const Params& total) {
    const auto add = [](const wf::Array& t, const wf::Array& g) { return t + wf::sum(g, 0); };
    return wf::tree::map(add, total, wf::vmap(clipped)(i * kChunk + wf::arange(kChunk)));
  };
  const auto usual = static_cast<int>(
      std::fmin(mechanism.batch + 6 * std::sqrt(mechanism.batch), INT32_MAX - kChunk));
  return wf::fori_loop(0, wf::floor_divide(wf::maximum(count, usual) + kChunk - 1, kChunk),
                       add_chunk, wf::tree::map(wf::zeros_like, params));
}

/// A private estimate of the mean gradient of `loss(params, row)`, over the rows below `size`.
template <class Loss, class Params>
Params private_gradient(const Loss& loss, const Params& params, std::int64_t size,
                        const wf::Array& key, const Mechanism& mechanism) {
  // Both draws are in f64. In f32 the rate would be rounded up, and the noise stop at 5.4 sigma.
  const wf::Array keys = wf::random::split(key);
  const wf::Array chosen = wf::random::uniform(keys[0], {size}, wf::f64) < mechanism.sampling_rate;
  int leaf = 0;
  // The divisor is the batch's expected size, since the true size is private too.
  const auto noisy_mean = [&](const wf::Array& sum) {
    const wf::Array noise =
        wf::random::normal(wf::random::fold_in(keys[1], leaf++), sum.shape(), wf::f64);
    return ((sum + mechanism.noise * mechanism.clip * noise) / mechanism.batch).astype(sum.dtype());
  };
  return wf::tree::map(noisy_mean, clipped_sum(loss, params, chosen, mechanism));
}

}  // namespace private_sgd
