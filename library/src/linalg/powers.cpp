// Powers of a matrix, and its exponential.
#include <weft/linalg.h>

#include <cmath>

#include "ir/src/control/bind.h"
#include "ir/src/ops/float_format.h"
#include "library/src/linalg/matrices.h"
#include "transforms/src/jvp/rules.h"

namespace weft::linalg {
namespace {

/// Squares I + x so many times. Each 1 is kept apart while its entry is near it, or else a slow
/// mode beside a fast one would be rounded away.
Array squared_often(const Array& x, const Array& count) {
  const Array on_diagonal = eye(x.shape(0), boolean);
  const auto step = [&](const Arrays& in) {
    const Array merged = where(abs(sum(where(on_diagonal, in[1], 0), 0)) > 0.5, in[2], 0);
    const Array rest = in[1] + where(on_diagonal, merged, 0);
    const Array ones = in[2] - merged;
    const Array weights = ir::convert(ones + expand_dims(ones, 1), x.dtype());
    return Arrays{in[0] - 1, ir::scale(weights, rest) + matmul(rest, rest), ones};
  };
  const Arrays out = ir::bind_while([](const Arrays& in) { return Arrays{in[0] > 0}; }, step,
                                    {count, x, ones({x.shape(0)}, ir::real_part(x.dtype()))});
  return out[1] + where(on_diagonal, out[2], 0);
}

/// Taylor's series of a matrix that is halved until it is small, and then as many squarings. There
/// is no solve. Small is judged by the third and fourth powers, after Al-Mohy and Higham: the norm
/// would halve a lopsided matrix too often, and round its diagonal away.
Array exponential(const Array& a) {
  constexpr int kGroup = 4;
  const ir::FloatFormat format(a.dtype());
  const Array unit = maximum(unit_of(a), 1);
  Arrays powers = {identity_like(a), a / unit};
  for (int k = 2; k <= kGroup; ++k) powers.push_back(matmul(powers[k / 2], powers[k - k / 2]));
  const auto root = [&](int k) { return power(matrix_norm(stop_gradient(powers[k]), 1), 1.0 / k); };
  // The powers of anything smaller may have underflowed.
  const Array size = maximum(maximum(root(3), root(4)), format.power_of_two(-0.2));
  const Array halvings = clip(ceil(log2(size) + log2(unit)), 0, std::log2(format.largest()));
  const Array gain = ir::binade(1.5 * power(2, round(log2(unit)) - halvings));
  for (int k = 1; k <= kGroup; ++k) {
    for (int i = 0; i < k; ++i) powers[k] *= gain;
  }

  Array total;
  for (int first = ir::real_part(a.dtype()) == f64 ? 16 : 8; first >= 0; first -= kGroup) {
    Array group = ir::has_value(total) ? matmul(total, powers[kGroup]) : zeros_like(a);
    for (int k = kGroup - 1; k >= 0 && first + k > 0; --k)
      group += powers[k] * (1 / std::tgamma(first + k + 1));
    total = group;
  }
  return squared_often(total, ir::convert(halvings, i32));
}

/// The derivative's adjoint at `a` is the derivative at the adjoint of `a`, so reverse mode saves
/// no squaring.
Array exponential_tangent(const Arrays& x, const Array& /*y*/, const Arrays& dx) {
  const ir::GraphPtr graph =
      ir::build_graph({x[0].type()}, [](const Arrays& in) { return Arrays{exponential(in[0])}; });
  const auto derivative_at = [&](const Array& a) {
    return ir::trace({a.type()}, [&](const Arrays& da) {
      return transforms::inline_jvp(graph, {{a}, da}, transforms::Purpose::kRun).tangents;
    });
  };
  return ir::linear_call({derivative_at(x[0]), derivative_at(adjoint(x[0]))}, dx)[0];
}

}  // namespace

Array expm(const Operand& a) {
  const ir::OpScope scope("linalg::expm", a.where());
  require_square(a);
  const auto value = [](const Arrays& x) { return exponential(x[0]); };
  return each_matrix({"expm"}, {a}, [&](const Arrays& in) {
    return in[0].size() == 0 ? in : Arrays{ir::with_tangent(in, value, exponential_tangent)};
  })[0];
}

Array matrix_power(const Operand& a, std::int64_t exponent) {
  const ir::OpScope scope("linalg::matrix_power", a.where());
  const std::int64_t n = require_square(a);
  const Type type = ir::type_of(a);
  if (exponent == 0) return broadcast_to(eye(n, type.dtype), type.shape);
  const DType dtype = exponent < 0 ? ir::at_least_float(type.dtype) : type.dtype;
  Array base = ir::cast(a, ir::widened(dtype));
  if (exponent < 0) base = inv(base);
  const auto bits = static_cast<std::uint64_t>(exponent);
  Array result;
  for (std::uint64_t left = exponent < 0 ? 0 - bits : bits; left > 0; left /= 2) {
    if (left % 2 == 1) result = ir::has_value(result) ? matmul(result, base) : base;
    if (left > 1) base = matmul(base, base);
  }
  return ir::convert(result, dtype);
}

}  // namespace weft::linalg
