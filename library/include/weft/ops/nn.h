// The building blocks of neural networks. Half types compute in f32 and round once.
#pragma once

#include <weft/array.h>
#include <weft/ops/axes.h>

namespace weft {

/// max(x, 0), with slope 0 at 0.
WEFT_API Array relu(const Operand& x);
/// 1 / (1 + exp(-x)).
WEFT_API Array sigmoid(const Operand& x);
/// log(1 + exp(x)).
WEFT_API Array softplus(const Operand& x);
/// x * sigmoid(x).
WEFT_API Array silu(const Operand& x);
/// x times the normal distribution function of x; by default with the tanh approximation.
WEFT_API Array gelu(const Operand& x, bool approximate = true);

/// exp(x) / sum(exp(x)) along the axes, and its logarithm.
WEFT_API Array softmax(const Operand& x, const Axes& axes = -1);
WEFT_API Array log_softmax(const Operand& x, const Axes& axes = -1);
/// log(sum(exp(x))), without overflow.
WEFT_API Array logsumexp(const Operand& x, const Axes& axes = {}, bool keepdims = false);
/// A new last axis that is 1 at each index and 0 elsewhere; all 0 if the index is out of range.
WEFT_API Array one_hot(const Operand& indices, std::int64_t size, DType dtype = f32);
/// -log softmax(logits)[label] for each example, with classes on the last axis; f32 for half types.
/// An integer label names a class: a negative one gives 0, and one past the last class NaN. Float
/// labels have the logits' shape, and give -sum(labels * log_softmax(logits)).
WEFT_API Array cross_entropy(const Operand& logits, const Operand& labels);

/// (x - mean) / sqrt(variance + epsilon) * scale + bias, along the last axis.
WEFT_API Array layer_norm(const Operand& x, const Operand& scale, const Operand& bias,
                          double epsilon = 1e-5);
/// x / sqrt(mean(x^2) + epsilon) * scale, along the last axis.
WEFT_API Array rms_norm(const Operand& x, const Operand& scale, double epsilon = 1e-6);

struct AttentionOptions {
  /// Query t sees keys 0 to t + offset. The offset is a scalar integer, such as a cache's length.
  bool causal = false;
  std::optional<Array> offset = {};
  /// These broadcast to [..., heads, queries, keys]. A query sees the keys where the mask is true,
  /// and the bias is added to its scores.
  std::optional<Array> mask = {};
  std::optional<Array> bias = {};
  /// Of the scores. By default 1 / sqrt(depth).
  std::optional<double> scale = {};
};

/// Scaled dot-product attention on arrays of shape [..., time, heads, depth]. Neighbouring heads of
/// the query may share one of the key and the value. A query that sees no key gives zeros.
WEFT_API Array attention(const Operand& query, const Operand& key, const Operand& value,
                         const AttentionOptions& options);
WEFT_API Array attention(const Operand& query, const Operand& key, const Operand& value,
                         bool causal = false);

template <std::floating_point T>
Array attention(const Operand& /*query*/, const Operand& /*key*/, const Operand& /*value*/,
                T /*mistake*/) {
  static_assert(detail::kNever<T>,
                "the fourth argument is `causal`: to scale the scores, pass {.scale = s}");
  return {};
}

WEFT_INTEGER_AFTER(one_hot, const Operand&)

}  // namespace weft
