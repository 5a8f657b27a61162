#include "layers.h"

#include <cmath>

namespace bench {

Array Dense::operator()(const Array& x) const { return wf::matmul(x, w) + b; }

Array LayerNorm::operator()(const Array& x) const {
  const Array centered = x - wf::mean(x, -1, /*keepdims=*/true);
  const Array variance = wf::mean(wf::square(centered), -1, /*keepdims=*/true);
  return centered * wf::rsqrt(variance + 1e-5) * scale + bias;
}

Dense init_dense(const Array& key, int n_in, int n_out) {
  const auto [k_w, k_b] = split_key<2>(key);
  return {wf::random::normal(k_w, {n_in, n_out}) * std::pow(n_in, -0.5),
          wf::random::normal(k_b, {n_out}) * 0.1};
}

LayerNorm init_layer_norm(const Array& key, int n) {
  const auto [k_scale, k_bias] = split_key<2>(key);
  return {1 + 0.1 * wf::random::normal(k_scale, {n}), 0.1 * wf::random::normal(k_bias, {n})};
}

Mlp init_mlp(const Array& key, const std::vector<int>& sizes) {
  const Array keys = wf::random::split(key, std::ssize(sizes) - 1);
  Mlp layers;
  for (std::size_t i = 0; i + 1 < sizes.size(); ++i) {
    layers.push_back(init_dense(keys[i], sizes[i], sizes[i + 1]));
  }
  return layers;
}

Array mlp(const Mlp& layers, Array x) {
  for (std::size_t i = 0; i + 1 < layers.size(); ++i) x = wf::tanh(layers[i](x));
  return layers.back()(x);
}

Array cross_entropy(const Array& logits, const Array& label) {
  return wf::logsumexp(logits) - logits[label];
}

}  // namespace bench
