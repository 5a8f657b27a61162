// Programs without loops: per-example gradients, single ops with their pullbacks, and a bare call.
#include "layers.h"

namespace bench {
namespace {

// Per-example gradients with norm clipping.

std::pair<Mlp, Array> grad_and_norm(const Mlp& net, const Array& x, const Array& label) {
  const Mlp grads =
      wf::grad([&](const Mlp& net) { return cross_entropy(mlp(net, x), label); })(net);
  Array squares = 0.0F;
  for (const Array& g : wf::tree::leaves(grads)) squares += wf::vdot(g, g);
  return {grads, wf::sqrt(squares)};
}

CasePtr per_example_grad() {
  static constexpr int kBatch = 128;
  static constexpr double kMaxNorm = 17.5;  // clips about half
  const std::vector<int> sizes = {784, 256, 256, 10};
  const auto [k_net, k_xs, k_labels] = split_key<3>(wf::random::key(8));
  const Mlp net = init_mlp(k_net, sizes);
  const Array xs = wf::random::normal(k_xs, {kBatch, sizes.front()});
  const Array labels = wf::random::randint(k_labels, {kBatch}, 0, sizes.back());

  const auto mean_grad = [](const Mlp& net, const Array& xs, const Array& labels) {
    const auto [grads, norms] =
        wf::vmap(grad_and_norm, {.in_axes = {wf::none, 0, 0}})(net, xs, labels);
    const Array weights = wf::minimum(1, kMaxNorm / norms) / kBatch;
    return wf::tree::map([&](const Array& g) { return wf::tensordot(weights, g, 1); }, grads);
  };
  return make_case(mean_grad, net, xs, labels);
}

// Single operations: the output and its vector-Jacobian product.

constexpr int kRows = 4096;
constexpr int kColumns = 768;

CasePtr layernorm_grad() {
  const auto [k_norm, k_x, k_dy] = split_key<3>(wf::random::key(11));
  const auto run = [](const LayerNorm& norm, const Array& x, const Array& dy) {
    const auto [y, pullback] =
        wf::vjp([](const LayerNorm& norm, const Array& x) { return norm(x); }, norm, x);
    return std::pair{y, pullback(dy)};
  };
  const Array x = wf::random::normal(k_x, {kRows, kColumns});
  const Array dy = wf::random::normal(k_dy, {kRows, kColumns});
  return make_case(run, init_layer_norm(k_norm, kColumns), x, dy);
}

CasePtr softmax_grad() {
  const auto [k_x, k_dy] = split_key<2>(wf::random::key(12));
  const auto run = [](const Array& x, const Array& dy) {
    const auto [y, pullback] = wf::vjp([](const Array& x) { return wf::softmax(x); }, x);
    return std::pair{y, pullback(dy)};
  };
  return make_case(run, wf::random::normal(k_x, {kRows, kColumns}),
                   wf::random::normal(k_dy, {kRows, kColumns}));
}

CasePtr tiny_call() {
  return make_case([](const Array& x) { return x * 2 + 1; },
                   wf::random::normal(wf::random::key(13), {8}));
}

}  // namespace

std::vector<Workload> gradient_workloads() {
  return {
      {"per_example_grad", per_example_grad},
      {"layernorm_grad", layernorm_grad},
      {"softmax_grad", softmax_grad},
      {"tiny_call", tiny_call},
  };
}

}  // namespace bench
