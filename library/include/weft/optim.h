// Optimisers over trees of parameters, and schedules for their learning rates.
//
// An optimiser's state is a plain tree that holds the parameters, and a step is a pure function
// from one state to the next. So a state can be a scan's carry, be donated, batched or saved.
//
//   auto state = optim::init_adam(params);
//   state = optim::adam(state, grad(loss)(state.params, batch), 1e-3);
//
// A step computes in each parameter's dtype, or in f32 for a half type, whatever the gradient's
// dtype. Integer, bool and key leaves stay as they are. A rate is a number or a scalar array.
#pragma once

#include <weft/detail/outline.h>

#include <concepts>
#include <cstdint>
#include <utility>

namespace weft::optim {

template <class Params>
struct Sgd {
  Params params;
  Params velocity;
  Array count;  ///< Of steps so far, as i32.

  WEFT_TREE(params, velocity, count)
};

template <class Params>
struct Adam {
  Params params;
  Params mean, square;  ///< Running averages of the gradient and of its squared magnitude.
  Array count;          ///< Of steps so far, as i32.

  WEFT_TREE(params, mean, square, count)
};

struct SgdOptions {
  double momentum = 0;
  bool nesterov = false;
};

struct AdamOptions {
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

}  // namespace weft::optim

namespace weft::detail {

struct WeightDecay {
  Operand amount;
  const Outline* mask;  // null to decay every leaf
};

// A state crosses to these as its leaves, in the order of its fields.
WEFT_API Leaves sgd_state(const Leaves& params, Location where);
WEFT_API Leaves adam_state(const Leaves& params, Location where);
WEFT_API Leaves sgd_step(const Leaves& state, const Outline& params, const Outline& grads,
                         const Operand& rate, const optim::SgdOptions& options);
WEFT_API Leaves adam_step(const Leaves& state, const Outline& params, const Outline& grads,
                          const Operand& rate, const WeightDecay* decay,
                          const optim::AdamOptions& options);
WEFT_API Array global_norm(const Leaves& leaves, Location where);
WEFT_API Leaves clip_by_global_norm(const Leaves& leaves, const Operand& max_norm);

template <class Params>
optim::Adam<Params> adam_step(const optim::Adam<Params>& state, const Params& grads,
                              const Operand& rate, const WeightDecay* decay,
                              const optim::AdamOptions& options) {
  return tree::unflatten(state, adam_step(tree::leaves(state), outline(state.params, "params"),
                                          outline(grads, "grads"), rate, decay, options));
}

}  // namespace weft::detail

namespace weft::optim {

/// The state before the first step of `sgd`.
template <class Params>
[[nodiscard(WEFT_KEEP_RESULT)]] Sgd<Params> init_sgd(const Params& params,
                                                     Location where = Location::here()) {
  return tree::unflatten(Sgd<Params>{params, params, {}},
                         detail::sgd_state(tree::leaves(params), where));
}

/// velocity = momentum * velocity + grads; params -= rate * velocity. With `nesterov`, the
/// parameters move by grads + momentum * velocity instead.
template <class Params>
[[nodiscard(WEFT_KEEP_RESULT)]] Sgd<Params> sgd(const Sgd<Params>& state, const Params& grads,
                                                const Operand& rate,
                                                const SgdOptions& options = {}) {
  return tree::unflatten(
      state, detail::sgd_step(tree::leaves(state), detail::outline(state.params, "params"),
                              detail::outline(grads, "grads"), rate, options));
}

/// The state before the first step of `adam` or `adamw`.
template <class Params>
[[nodiscard(WEFT_KEEP_RESULT)]] Adam<Params> init_adam(const Params& params,
                                                       Location where = Location::here()) {
  return tree::unflatten(Adam<Params>{params, params, params, {}},
                         detail::adam_state(tree::leaves(params), where));
}

/// params -= rate * mean / (sqrt(square) + epsilon), with both averages corrected for their bias.
template <class Params>
[[nodiscard(WEFT_KEEP_RESULT)]] Adam<Params> adam(const Adam<Params>& state, const Params& grads,
                                                  const Operand& rate,
                                                  const AdamOptions& options = {}) {
  return detail::adam_step(state, grads, rate, nullptr, options);
}

/// `adam`, and also params -= rate * weight_decay * params.
template <class Params>
[[nodiscard(WEFT_KEEP_RESULT)]] Adam<Params> adamw(const Adam<Params>& state, const Params& grads,
                                                   const Operand& rate, const Operand& weight_decay,
                                                   const AdamOptions& options = {}) {
  const detail::WeightDecay decay{weight_decay, nullptr};
  return detail::adam_step(state, grads, rate, &decay, options);
}

/// The same, decaying only where `mask` is true. It is a tree like the parameters, of bool arrays
/// that broadcast to them: `true` or `false` will do for a whole leaf.
template <class Params, std::same_as<Params> Mask>
[[nodiscard(WEFT_KEEP_RESULT)]] Adam<Params> adamw(const Adam<Params>& state, const Params& grads,
                                                   const Operand& rate, const Operand& weight_decay,
                                                   const Mask& mask,
                                                   const AdamOptions& options = {}) {
  const detail::Outline flat_mask = detail::outline(mask, "mask");
  const detail::WeightDecay decay{weight_decay, &flat_mask};
  return detail::adam_step(state, grads, rate, &decay, options);
}

/// The Euclidean norm of all the float and complex leaves together: f32, or f64 if any leaf is.
template <class Tree>
Array global_norm(const Tree& grads, Location where = Location::here()) {
  return detail::global_norm(tree::leaves(grads), where);
}

/// `grads`, scaled down if need be so that their global norm is at most `max_norm`.
template <class Tree>
[[nodiscard(WEFT_KEEP_RESULT)]] Tree clip_by_global_norm(const Tree& grads,
                                                         const Operand& max_norm) {
  return tree::unflatten(grads, detail::clip_by_global_norm(tree::leaves(grads), max_norm));
}

// A schedule gives the f32 factor for the rate at a step, counted from 0 like a state's `count`.

/// Rises in a line, from 1 / steps at the first step to 1 at the last, and stays there.
WEFT_API Array warmup(const Operand& step, std::int64_t steps);
/// Falls along half a cosine, from 1 at the first step to `floor` after the last, and stays there.
WEFT_API Array cosine_decay(const Operand& step, std::int64_t steps, double floor = 0);
/// `warmup`, then `cosine_decay` over the rest of `total_steps`.
WEFT_API Array warmup_cosine(const Operand& step, std::int64_t warmup_steps,
                             std::int64_t total_steps, double floor = 0);

WEFT_INTEGER_AFTER(warmup, const Operand&)
WEFT_INTEGER_AFTER(cosine_decay, const Operand&)
WEFT_INTEGER_AFTER(warmup_cosine, const Operand&)
WEFT_INTEGER_AFTER(warmup_cosine, const Operand&, std::int64_t)

}  // namespace weft::optim
