// Transformers: greedy decoding with a cache, and a training step.
#include <cmath>
#include <limits>

#include "layers.h"

namespace bench {
namespace {

constexpr int kHeads = 4;
constexpr int kHeadWidth = 64;
constexpr int kDepth = 4;
constexpr int kContext = 256;
constexpr int kVocab = 4096;
constexpr int kWidth = kHeads * kHeadWidth;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Block {
  LayerNorm norm1;
  Dense qkv, out;
  LayerNorm norm2;
  Dense up, down;
};

Block init_block(const Array& key) {
  const Array k = wf::random::split(key, 6);
  return {
      .norm1 = init_layer_norm(k[0], kWidth),
      .qkv = init_dense(k[1], kWidth, 3 * kWidth),
      .out = init_dense(k[2], kWidth, kWidth),
      .norm2 = init_layer_norm(k[3], kWidth),
      .up = init_dense(k[4], kWidth, 4 * kWidth),
      .down = init_dense(k[5], 4 * kWidth, kWidth),
  };
}

Array feed_forward(const Block& p, const Array& x) {
  return x + p.down(wf::gelu(p.up(p.norm2(x))));
}

// Decoding.

struct Decoder {
  Array tokens, positions;
  std::vector<Block> blocks;
  LayerNorm norm;
  Dense head;
};

/// Each is [kHeads, kContext, kHeadWidth].
struct Cache {
  Array keys, values;
};

std::pair<Array, Cache> cached_block(const Block& p, Array x, const Cache& cache, const Array& t) {
  const auto [q, k, v] = unpack<3>(wf::unstack(p.qkv(p.norm1(x)).reshape({3, kHeads, kHeadWidth})));
  const Array keys = wf::dynamic_update_slice(cache.keys, wf::expand_dims(k, 1), {0, t, 0});
  const Array values = wf::dynamic_update_slice(cache.values, wf::expand_dims(v, 1), {0, t, 0});
  const Array scores = wf::einsum("hd,hsd->hs", q, keys) * std::pow(kHeadWidth, -0.5);
  const Array weights = wf::softmax(wf::where(wf::arange(kContext) <= t, scores, -kInfinity));
  x += p.out(wf::einsum("hs,hsd->hd", weights, values).reshape({kWidth}));
  return {feed_forward(p, x), {keys, values}};
}

std::pair<Array, Array> generate(const Decoder& model, const Array& first) {
  using Carry = std::pair<Array, std::vector<Cache>>;
  const auto step = [&](Carry carry, const Array& t) {
    auto& [token, caches] = carry;
    Array x = model.tokens[token] + model.positions[t];
    for (std::size_t i = 0; i < caches.size(); ++i) {
      std::tie(x, caches[i]) = cached_block(model.blocks[i], x, caches[i], t);
    }
    const Array logits = model.head(model.norm(x));
    token = wf::argmax(logits);
    return std::pair{carry, std::pair{token, logits[token]}};
  };
  const Array empty = wf::zeros({kHeads, kContext, kHeadWidth});
  const Carry start{first, std::vector<Cache>(kDepth, {empty, empty})};
  return wf::scan(step, start, wf::arange(kContext)).second;
}

CasePtr decode() {
  const Array k = wf::random::split(wf::random::key(6), 6);
  Decoder model{
      .tokens = wf::random::normal(k[0], {kVocab, kWidth}),
      .positions = wf::random::normal(k[1], {kContext, kWidth}),
      .norm = init_layer_norm(k[3], kWidth),
      .head = init_dense(k[4], kWidth, kVocab),
  };
  for (const Array& key : split_key<kDepth>(k[2])) model.blocks.push_back(init_block(key));
  return make_case(generate, model, wf::random::randint(k[5], {}, 0, kVocab));
}

// Training.

struct Gpt {
  Array tokens;  // also the output projection
  Array positions;
  Block blocks;  // stacked along axis 0
  LayerNorm norm;
};

struct TrainState {
  Gpt params, m, v;
  Array count;
};

Array causal_block(const Block& p, Array x) {
  const auto [q, k, v] =
      unpack<3>(wf::unstack(p.qkv(p.norm1(x)).reshape({kContext, 3, kHeads, kHeadWidth}), 1));
  const Array scores = wf::einsum("thd,shd->hts", q, k) * std::pow(kHeadWidth, -0.5);
  const Array visible = wf::tril(wf::ones({kContext, kContext}, wf::boolean));
  const Array weights = wf::softmax(wf::where(visible, scores, -kInfinity));
  x += p.out(wf::einsum("hts,shd->thd", weights, v).reshape({kContext, kWidth}));
  return feed_forward(p, x);
}

TrainState adamw(const TrainState& state, const Gpt& grads) {
  constexpr double kRate = 3e-4;
  constexpr double kBeta1 = 0.9;
  constexpr double kBeta2 = 0.95;
  constexpr double kEps = 1e-8;
  constexpr double kDecay = 0.1;
  const Array count = state.count + 1;

  const auto update = [&](const Array& p, const Array& m, const Array& v) {
    const Array m_hat = m / (1 - wf::power(kBeta1, count));
    const Array v_hat = v / (1 - wf::power(kBeta2, count));
    return p - kRate * (m_hat / (wf::sqrt(v_hat) + kEps) + kDecay * p);
  };

  const Gpt m =
      wf::tree::map([&](const Array& m, const Array& g) { return kBeta1 * m + (1 - kBeta1) * g; },
                    state.m, grads);
  const Gpt v = wf::tree::map(
      [&](const Array& v, const Array& g) { return kBeta2 * v + (1 - kBeta2) * g * g; }, state.v,
      grads);
  return {wf::tree::map(update, state.params, m, v), m, v, count};
}

CasePtr gpt2_step(bool scanned) {
  constexpr int kBatch = 8;
  const Array k = wf::random::split(wf::random::key(7), 5);
  const Gpt params{
      .tokens = 0.02 * wf::random::normal(k[0], {kVocab, kWidth}),
      .positions = 0.02 * wf::random::normal(k[1], {kContext, kWidth}),
      .blocks = wf::vmap(init_block)(wf::random::split(k[2], kDepth)),
      .norm = init_layer_norm(k[3], kWidth),
  };
  const Array texts = wf::random::randint(k[4], {kBatch, kContext + 1}, 0, kVocab);

  const auto text_loss = [scanned](const Gpt& p, const Array& text) {
    const Array embedded = p.tokens[text[wf::Slice{.stop = -1}]] + p.positions;
    const Array x = apply_stack(causal_block, p.blocks, embedded, scanned);
    const Array logits = wf::matmul(p.norm(x), wf::transpose(p.tokens));
    return wf::mean(wf::vmap(cross_entropy)(logits, text[wf::Slice{.start = 1}]));
  };
  const auto batch_loss = [text_loss](const Gpt& p, const Array& texts) {
    return wf::mean(wf::vmap(text_loss, {.in_axes = {wf::none, 0}})(p, texts));
  };
  const auto step = [batch_loss](const TrainState& state, const Array& texts) {
    const auto [loss, grads] = wf::value_and_grad(batch_loss)(state.params, texts);
    return std::pair{adamw(state, grads), loss};
  };

  const auto zeros = [&] { return wf::tree::map(wf::zeros_like, params); };
  return make_stateful_case(step, TrainState{params, zeros(), zeros(), 0.0F}, texts);
}

}  // namespace

std::vector<Workload> transformer_workloads() {
  return {
      {"decode", decode},
      {"gpt2_step", [] { return gpt2_step(/*scanned=*/true); }},
      {"gpt2_step_unrolled", [] { return gpt2_step(/*scanned=*/false); }},
  };
}

}  // namespace bench
