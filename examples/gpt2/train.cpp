#include "gpt2/train.h"

#include <functional>
#include <utility>

namespace gpt2 {
namespace {

constexpr double kWeightDecay = 0.1;
constexpr double kMaxGradientNorm = 1;
constexpr std::int64_t kStepsPerWarmupStep = 20;
constexpr double kFinalRateShare = 0.1;
constexpr const char* kRanks = "ranks";

Array causal_attention(const Array& query, const Array& key, const Array& value) {
  return wf::attention(query, key, value, /*causal=*/true);
}

/// The positions in a batch of this rank's examples. Where they do not divide evenly, some are past
/// its end, and count for nothing.
Array own_examples(const Recipe& recipe) {
  const std::int64_t ranks = wf::axis_size(kRanks), share = (recipe.batch + ranks - 1) / ranks;
  return ranks == 1 ? wf::arange(share)
                    : wf::axis_index(kRanks) * static_cast<int>(share) + wf::arange(share);
}

/// This rank's part of a batch's mean loss. `windows` are [examples, context + 1]: each token but
/// the last predicts the next.
Array loss_of(const Config& config, const Recipe& recipe, Model model, const Array& windows) {
  if (recipe.bf16) model = wf::tree::map([](const Array& x) { return x.astype(wf::bf16); }, model);
  const auto block = [&](const Array& x, const Block& weights) {
    return apply_block(config, weights, x, causal_attention);
  };
  const auto layer = [&](const Array& x, const Block& weights) {
    return std::pair{
        recipe.remat ? wf::remat(block, wf::save_products())(x, weights) : block(x, weights),
        wf::none};
  };
  const Array tokens = windows[{wf::ellipsis, wf::Slice{.stop = -1}}];
  const Array x = wf::scan(layer, embed(model, tokens, wf::arange(recipe.context)), model.h).first;
  const Array labels = wf::where(wf::expand_dims(own_examples(recipe) < recipe.batch, 1),
                                 windows[{wf::ellipsis, wf::Slice{1}}], -1);
  return wf::sum(wf::cross_entropy(logits_of(config, model, x), labels)) /
         (recipe.batch * recipe.context);
}

/// Matrices decay; biases and norms do not.
Model decay_mask(const Model& model) {
  Model mask = wf::tree::map([](const Array& /*leaf*/) { return Array(false); }, model);
  mask.wte.weight = mask.wpe.weight = true;
  mask.h.attn.c_attn.weight = mask.h.attn.c_proj.weight = true;
  mask.h.mlp.c_fc.weight = mask.h.mlp.c_proj.weight = true;
  return mask;
}

Run step_on_rank(const Config& config, const Recipe& recipe, const Run& run, const Array& text) {
  const Model& model = run.adam.params;
  const Array& step = run.adam.count;
  // An example's draw depends on its position in the batch, and not on the rank that takes it.
  const Array starts =
      wf::random::randint(wf::random::fold_in(wf::random::key(recipe.seed), step),
                          {recipe.accumulate, recipe.batch, 1}, 0, text.size() - recipe.context);
  const Array batches =
      text[wf::take(starts, own_examples(recipe), 1) + wf::arange(recipe.context + 1)];

  const auto share_of = [&](const Array& windows) {
    return wf::value_and_grad([&](const Model& m) {
      return loss_of(config, recipe, m, windows) / recipe.accumulate;
    })(model);
  };
  using Total = std::pair<Array, Model>;
  const auto accumulate = [&](const Total& total, const Array& windows) {
    return std::pair{wf::tree::map(std::plus{}, total, Total(share_of(windows))), wf::none};
  };
  const Total zeros{0.0, wf::tree::map([](const Array& x) { return wf::zeros_like(x); }, model)};
  const auto [loss, gradient] =
      wf::psum(recipe.accumulate == 1 ? Total(share_of(batches[0]))
                                      : wf::scan(accumulate, zeros, batches).first,
               kRanks);

  const Array rate =
      recipe.rate * wf::optim::warmup_cosine(step, recipe.steps / kStepsPerWarmupStep, recipe.steps,
                                             kFinalRateShare);
  return {wf::optim::adamw(run.adam, wf::optim::clip_by_global_norm(gradient, kMaxGradientNorm),
                           rate, kWeightDecay, decay_mask(model), {.beta2 = 0.95}),
          wf::where(step == 0, loss, run.first_loss), loss};
}

}  // namespace

Run start_run(const Model& model) { return {wf::optim::init_adam(model), 0.0, 0.0}; }

Run train_step(const Config& config, const Recipe& recipe, const Run& run, const Array& text,
               const wf::Ranks& ranks) {
  return wf::on_ranks(std::bind_front(step_on_rank, config, recipe), ranks, kRanks)(run, text);
}

}  // namespace gpt2
