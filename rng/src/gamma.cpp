// The gamma distribution, and those that are made of it. All start from its logarithm, which a tiny
// shape does not take out of range.
#include "ir/src/ops/gamma.h"

#include <weft/random.h>

#include <cmath>
#include <numbers>

#include "ir/src/ops/ops.h"
#include "ir/src/ops/slopes.h"
#include "rng/src/rejection.h"
#include "rng/src/unit.h"

namespace weft::random {
namespace {

using ir::Arrays;
using ir::OpScope;

/// Marsaglia and Tsang's cube of a normal. A shape below 1 is raised by 1, and the draw brought
/// back by a power of a uniform.
Array one_log_gamma(const Arrays& in) {
  const Array& key = in[0];
  const Array& a = in[1];
  const Array d = where(a < 1, a + 1, a) - 1.0 / 3;
  const Array spread = rsqrt(d) / 3;
  const Array y = first_accepted(key, a > 0 && a < INFINITY, [&](const Array& u, const Array& v) {
    const Array z = std::numbers::sqrt2 * erf_inv(2 * u - 1);
    const Array step = spread * z;
    const Array loss = 3 * ir::log_excess(step) + square(step) * (3 + step);
    return std::pair{step, step > -1 && log(v) < 0.5 * square(z) - d * loss};
  });
  const Array boost = where(a < 1, log(open_unit(key, 0)) / a, 0);
  return where(a > 0, log(d) + 3 * log1p(y) + boost, NAN);
}

/// The draw's quantile is held fixed as its shape moves.
Array log_gammas(const Operand& key, const Array& a, const Shape& shape) {
  const auto tangent = [](const Arrays& x, const Array& y, const Arrays& dx) {
    return ir::scale(dx[1], ir::gamma_quantile_slope(x[1], y));
  };
  return for_each_element("loggamma", key, shape, {a}, [&](const Array& own, const Arrays& in) {
    return ir::with_tangent({own, in[0]}, one_log_gamma, tangent);
  });
}

Array positive(const Operand& given) {
  return parameter(given, "the parameter must be positive", [](double x) { return x > 0; });
}

Array rounded(const Array& x, std::optional<DType> dtype, ir::Operands parameters) {
  const DType wanted = dtype.value_or(ir::real_float(ir::common_dtype(parameters)));
  draw_dtype(wanted);
  return ir::convert(x, wanted);
}

}  // namespace

Array loggamma(const Operand& key, const Operand& a, const Shape& shape,
               std::optional<DType> dtype) {
  const OpScope scope("random::loggamma", key.where());
  return rounded(log_gammas(key, positive(a), draw_shape(shape, {a})), dtype, {a});
}

Array gamma(const Operand& key, const Operand& a, const Shape& shape, std::optional<DType> dtype) {
  const OpScope scope("random::gamma", key.where());
  return rounded(exp(loggamma(key, a, shape, f64)), dtype, {a});
}

Array beta(const Operand& key, const Operand& a, const Operand& b, const Shape& shape,
           std::optional<DType> dtype) {
  const OpScope scope("random::beta", key.where());
  const Shape whole = draw_shape(shape, {a, b});
  const Array keys = split(key);
  const Array logit =
      log_gammas(keys[0], positive(a), whole) - log_gammas(keys[1], positive(b), whole);
  return rounded(ir::map(ir::ScalarOp::kSigmoid, {logit}), dtype, {a, b});
}

Array dirichlet(const Operand& key, const Operand& concentrations, const Shape& shape,
                std::optional<DType> dtype) {
  const OpScope scope("random::dirichlet", key.where());
  const Array logs =
      log_gammas(key, positive(concentrations), vectors_shape(shape, concentrations));
  const Array weights = exp(logs - stop_gradient(max(logs, -1, true)));
  return rounded(weights / sum(weights, -1, true), dtype, {concentrations});
}

Array chisquare(const Operand& key, const Operand& degrees, const Shape& shape,
                std::optional<DType> dtype) {
  const OpScope scope("random::chisquare", key.where());
  return rounded(2 * gamma(key, 0.5 * positive(degrees), shape), dtype, {degrees});
}

Array student_t(const Operand& key, const Operand& degrees, const Shape& shape,
                std::optional<DType> dtype) {
  const OpScope scope("random::student_t", key.where());
  const Shape whole = draw_shape(shape, {degrees});
  const Array keys = split(key);
  const Array half = 0.5 * positive(degrees);
  const Array spread = exp(0.5 * (log(half) - log_gammas(keys[1], half, whole)));
  return rounded(normal(keys[0], whole, f64) * where(half == INFINITY, 1, spread), dtype,
                 {degrees});
}

}  // namespace weft::random
