// Activations, and one_hot.
//
// Each smooth activation is listed with its first two derivatives. A gate multiplies with `scale`,
// so that once it is shut, the result is 0 even at infinity.
#include <weft/ops.h>

#include <cstdint>
#include <numbers>

#include "ir/src/core/origin.h"
#include "ir/src/ops/operands.h"
#include "ir/src/ops/slopes.h"
#include "ir/src/ops/special.h"
#include "library/src/nn/recomputed.h"

namespace weft {
namespace {

using ir::OpScope;
using ir::scale;

Array softplus_value(const Array& x) {
  const Array positive = x > 0;
  return where(positive, x, 0) + log1p(exp(where(positive, -x, x)));
}
Array softplus_slope(const Array& x) { return sigmoid(x); }

/// sigmoid(g) and its slope. Both come from the lesser of it and its complement, which has all its
/// digits.
struct Gate {
  explicit Gate(const Array& g) {
    const Array lesser = sigmoid(-abs(g));
    const Array greater = 1 - lesser;
    value = where(g < 0, lesser, greater);
    slope = lesser * greater;
  }

  Array value, slope;
};

Array silu_value(const Array& x) { return scale(x, Gate(x).value); }
Array silu_slope(const Array& x) {
  const Gate gate(x);
  return gate.value + scale(x, gate.slope);
}
Array silu_curvature(const Array& x) { return scale(2 - x * tanh(0.5 * x), ir::sigmoid_slope(x)); }

// The approximation's (1 + tanh(u)) / 2 is sigmoid(2 u), which does not cancel in the tail.
constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kCubic = 0.044715 * kLinear;

Array gelu_logit(const Array& x) { return x * (kLinear + kCubic * (x * x)); }
Array gelu_logit_slope(const Array& x) { return kLinear + 3 * kCubic * (x * x); }

Array tanh_gelu_value(const Array& x) { return scale(x, Gate(gelu_logit(x)).value); }
Array tanh_gelu_slope(const Array& x) {
  const Gate gate(gelu_logit(x));
  return gate.value + scale(x * gelu_logit_slope(x), gate.slope);
}
Array tanh_gelu_curvature(const Array& x) {
  const Array g = gelu_logit(x);
  const Array closing = x * square(gelu_logit_slope(x)) * tanh(0.5 * g);
  return scale(2 * kLinear + 12 * kCubic * (x * x) - closing, ir::sigmoid_slope(g));
}

Array normal_distribution(const Array& x) {
  const Array tail = ir::normal_density(x) * ir::mills_ratio(abs(x));
  return where(x < 0, tail, 1 - tail);
}

Array gelu_value(const Array& x) { return scale(x, normal_distribution(x)); }
Array gelu_slope(const Array& x) {
  return normal_distribution(x) + scale(x, ir::normal_density(x));
}
Array gelu_curvature(const Array& x) { return scale(2 - x * x, ir::normal_density(x)); }

/// Of a half type, reverse mode saves the input, and not a slope that is twice as large.
Array activation(const char* name, const Operand& x, ir::DTypeRule rule,
                 absl::FunctionRef<Array(const Array&)> f) {
  const OpScope scope(name, x.where());
  const auto apply = [&] { return ir::rounded_once(name, x, rule, f); };
  return ir::is_half(ir::type_of(x).dtype) ? nn::recomputed(apply) : apply();
}

}  // namespace

Array relu(const Operand& x) {
  const OpScope scope("relu", x.where());
  // Asked this way round, NaN passes through.
  return where(x <= 0, 0, x);
}

Array sigmoid(const Operand& x) {
  const OpScope scope("sigmoid", x.where());
  return ir::keeping_digits({x}, ir::at_least_float(ir::type_of(x).dtype), [&](DType dtype) {
    return ir::map(ir::ScalarOp::kSigmoid, {ir::cast(x, dtype)});
  });
}

Array softplus(const Operand& x) {
  return activation("softplus", x, ir::real_float, [](const Array& v) {
    return ir::with_slopes(v, {softplus_value, softplus_slope, ir::sigmoid_slope});
  });
}

Array silu(const Operand& x) {
  return activation("silu", x, ir::at_least_float, [](const Array& v) {
    if (ir::is_complex(v.dtype())) return v * sigmoid(v);
    return ir::with_slopes(v, {silu_value, silu_slope, silu_curvature});
  });
}

Array gelu(const Operand& x, bool approximate) {
  return activation("gelu", x, ir::real_float, [&](const Array& v) {
    return approximate ? ir::with_slopes(v, {tanh_gelu_value, tanh_gelu_slope, tanh_gelu_curvature})
                       : ir::with_slopes(v, {gelu_value, gelu_slope, gelu_curvature});
  });
}

Array one_hot(const Operand& indices, std::int64_t size, DType dtype) {
  const OpScope scope("one_hot", indices.where());
  const DType given = ir::type_of(indices).dtype;
  ir::require(given, ir::kBitwiseKinds);
  const ir::OriginScope origin(ir::Role::kIndexBelow, size);
  const Array positions = ir::cast(indices, ir::byte_width(given) < 4 ? i32 : given);
  return ir::cast(
      ir::broadcast_axis(positions, positions.rank(), size) == ir::iota(positions.dtype(), size),
      dtype);
}

}  // namespace weft
