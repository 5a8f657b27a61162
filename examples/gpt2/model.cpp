#include "gpt2/model.h"

#include <cmath>
#include <vector>

namespace gpt2 {
namespace {

constexpr double kInitialDeviation = 0.02;

Affine init_norm(std::int64_t width) { return {wf::ones({width}), wf::zeros({width})}; }

Affine init_dense(const Array& key, std::int64_t in, std::int64_t out, double scale = 1) {
  return {scale * kInitialDeviation * wf::random::normal(key, {in, out}), wf::zeros({out})};
}

Block init_block(const Config& config, const Array& key) {
  const Array keys = wf::random::split(key, 4);
  const std::int64_t width = config.width;
  const std::int64_t inner = config.inner.value_or(4 * width);
  // Every layer adds twice to the residual stream, which should not grow with the depth.
  const double damping = 1 / std::sqrt(2 * config.layers);
  return {init_norm(width),
          {init_dense(keys[0], width, 3 * width), init_dense(keys[1], width, width, damping)},
          init_norm(width),
          {init_dense(keys[2], width, inner), init_dense(keys[3], inner, width, damping)}};
}

Array dense(const Affine& layer, const Array& x) {
  return wf::matmul(x.astype(layer.weight.dtype()), layer.weight) + layer.bias;
}

Array norm(const Config& config, const Affine& layer, const Array& x) {
  return wf::layer_norm(x, layer.weight, layer.bias, config.epsilon);
}

}  // namespace

Model init_model(const Config& config, const Array& key) {
  const Array keys = wf::random::split(key, 3);
  const auto block = [&](const Array& own) { return init_block(config, own); };
  return {{kInitialDeviation * wf::random::normal(keys[0], {config.vocabulary, config.width})},
          {kInitialDeviation * wf::random::normal(keys[1], {config.context, config.width})},
          wf::vmap(block)(wf::random::split(keys[2], config.layers)),
          init_norm(config.width)};
}

Array embed(const Model& model, const Array& tokens, const Array& positions) {
  return model.wte.weight[tokens].astype(wf::f32) + model.wpe.weight[positions];
}

Array apply_block(const Config& config, const Block& block, Array x, const Attend& attend) {
  wf::Shape by_head = x.shape();
  by_head.back() = 3;
  by_head.insert(by_head.end(), {config.heads, config.width / config.heads});
  const std::vector<Array> qkv =
      wf::unstack(dense(block.attn.c_attn, norm(config, block.ln_1, x)).reshape(by_head), -3);
  x += dense(block.attn.c_proj, attend(qkv[0], qkv[1], qkv[2]).reshape(x.shape()));
  return x + dense(block.mlp.c_proj, wf::gelu(dense(block.mlp.c_fc, norm(config, block.ln_2, x))));
}

Array logits_of(const Config& config, const Model& model, const Array& x) {
  const Array& table = model.wte.weight;
  return wf::matmul(norm(config, model.ln_f, x).astype(table.dtype()), wf::transpose(table));
}

}  // namespace gpt2
