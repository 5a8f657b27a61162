// Random numbers under vmap.
#include <cmath>
#include <optional>

#include "layers.h"

namespace bench {
namespace {

using wf::random::Generator;

/// Attention with dropout on the scores. With no generator, dropout is off.
CasePtr dropout(std::optional<Generator> generator, bool vmapped) {
  constexpr int kBatch = 16;
  constexpr int kLength = 512;
  constexpr int kWidth = 64;
  constexpr int kVocab = 512;
  constexpr int kDepth = 4;
  constexpr double kRate = 0.1;
  const auto [k_table, k_tokens] = split_key<2>(wf::random::key(3));
  const Array table = wf::random::normal(k_table, {kVocab, kWidth});
  const Array tokens = wf::random::randint(k_tokens, {kBatch, kLength}, 0, kVocab);

  const auto model = [generator](const Array& table, const Array& tokens, Array key) {
    Array x = table[tokens];
    for (int layer = 0; layer < kDepth; ++layer) {
      Array scores = wf::matmul(x, wf::swapaxes(x, -1, -2)) * std::pow(kWidth, -0.5);
      if (generator) {
        const auto [next, subkey] = split_key<2>(key);
        key = next;
        scores = wf::where(wf::random::bernoulli(subkey, kRate, scores.shape()), 0, scores);
      }
      x = wf::matmul(wf::softmax(scores), x);
    }
    return wf::mean(wf::matmul(x, wf::transpose(table)), -2);
  };
  const auto per_example = [model](const Array& table, const Array& tokens, const Array& key) {
    const Array keys = wf::random::split(key, kBatch);
    return wf::vmap(model, {.in_axes = {wf::none, 0, 0}})(table, tokens, keys);
  };

  const Array key = wf::random::key(4, generator.value_or(Generator::kThreefry));
  return vmapped ? make_case(per_example, table, tokens, key)
                 : make_case(model, table, tokens, key);
}

using Sampler = Array (*)(const Array& key, const wf::Shape& shape);

Array uniform(const Array& key, const wf::Shape& shape) { return wf::random::uniform(key, shape); }
Array normal(const Array& key, const wf::Shape& shape) { return wf::random::normal(key, shape); }

/// `values` draws from each of `keys` keys, or from a single key without vmap.
CasePtr rng(Sampler sample, std::optional<int> keys, int values) {
  const Array key = wf::random::key(5);
  const auto draw = [sample, values](const Array& key) { return sample(key, {values}); };
  return keys ? make_case(wf::vmap(draw), wf::random::split(key, *keys)) : make_case(draw, key);
}

}  // namespace

std::vector<Workload> random_workloads() {
  return {
      {"dropout_vmap", [] { return dropout(Generator::kThreefry, /*vmapped=*/true); }},
      {"dropout_vmap_off", [] { return dropout(std::nullopt, /*vmapped=*/true); }},
      {"dropout_vmap_philox", [] { return dropout(Generator::kPhilox, /*vmapped=*/true); }},
      {"dropout_flat", [] { return dropout(Generator::kThreefry, /*vmapped=*/false); }},
      {"dropout_flat_off", [] { return dropout(std::nullopt, /*vmapped=*/false); }},
      {"rng_vmap", [] { return rng(uniform, 4096, 1024); }},
      {"rng_vmap_short", [] { return rng(uniform, 1 << 20, 4); }},
      {"rng_flat", [] { return rng(uniform, std::nullopt, 1 << 22); }},
      {"rng_vmap_normal", [] { return rng(normal, 4096, 1024); }},
      {"rng_vmap_short_normal", [] { return rng(normal, 1 << 20, 4); }},
      {"rng_flat_normal", [] { return rng(normal, std::nullopt, 1 << 22); }},
  };
}

}  // namespace bench
