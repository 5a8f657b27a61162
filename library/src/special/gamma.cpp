// The gamma function, and the distributions that are built on it.
#include <weft/ops.h>
#include <weft/special.h>

#include <cmath>

#include "ir/src/ops/gamma.h"
#include "ir/src/ops/operands.h"
#include "ir/src/ops/slopes.h"
#include "transforms/src/jvp/rules.h"

namespace weft {
namespace {

using ir::Arrays;

/// Beyond it, the coefficients of the reflection overflow.
constexpr int kMaxOrder = 100;

/// `f` of the operands in one shape and in f64, rounded once.
Array in_f64(const ir::CompositeAttrs& identity, ir::Operands operands,
             absl::FunctionRef<Array(const Arrays&)> f) {
  const Shape shape = ir::common_shape(operands);
  return ir::keeping_digits(operands, ir::real_float(ir::common_dtype(operands)), [&](DType dtype) {
    Arrays given;
    for (const Operand& x : operands) given.push_back(ir::cast(x, ir::is_number(x) ? f64 : dtype));
    return ir::outlined(
        {identity.name, ir::join(identity.attributes, Shape{static_cast<int>(dtype)})}, given,
        [&](const Arrays& in) {
          const auto widen = [&](const Array& x) {
            return ir::stretch(ir::convert(x, f64), shape);
          };
          return Arrays{ir::convert(f(ir::each(in, widen)), dtype)};
        })[0];
  });
}

/// x^power, as an exponent: 0^0 is 1.
Array log_power(const Array& x, const Array& power) { return ir::scale(power, log(x)); }

Array incomplete_gamma(const Operand& a, const Operand& x, bool above) {
  const auto value = [&](const Arrays& at) {
    return where(at[0] >= 0 && at[1] >= 0, ir::gamma_mass(at[0], at[1], above), NAN);
  };
  const auto tangent = [&](const Arrays& at, const Array& /*y*/, const Arrays& dx) {
    const Array kernel = where(isinf(at[1]), 0, exp(ir::log_gamma_kernel(at[0], at[1])));
    const Array density = where(
        at[1] < 1, exp(log_power(at[1], at[0] - 1) - at[1] - ir::log_gamma(at[0])), kernel / at[1]);
    const Array by_shape = ir::scale(kernel, ir::gamma_quantile_slope(at[0], log(at[1])));
    const Array change = ir::scale(dx[1], density) - ir::scale(dx[0], by_shape);
    return above ? -change : change;
  };
  return in_f64({"gammainc", {above ? 1 : 0}}, {a, x},
                [&](const Arrays& in) { return ir::with_tangent(in, value, tangent); });
}

/// x^a y^b / B(a, b), for y = 1 - x.
Array beta_kernel(const Array& a, const Array& b, const Array& x, const Array& y) {
  const Array s = a + b;
  return exp(ir::log_gamma_kernel(a, s * x) + ir::log_gamma_kernel(b, s * y) -
             ir::log_gamma_kernel(s, s));
}

/// For an `x` below the mean, or not far above. Two steps of the recurrence in `a` leave a density
/// that falls briskly as the logit does.
Array lower_beta_mass(const Array& a, const Array& b, const Array& x, const Array& y) {
  const Array s = a + b;
  const Array rate = (a + 2) * y - b * x;
  const Array tail =
      ir::integrate_tail(1 / (rate + sqrt((s + 2) * x * y)), 96, [&](const Array& t) {
        return exp(-rate * t -
                   (s + 2) * log1p(y * ir::exp_excess(x * t) + x * ir::exp_excess(-y * t)));
      });
  return beta_kernel(a, b, x, y) / a * (1 + x * s / (a + 1) * (1 + x * (s + 1) * tail));
}

Array beta_mass(const Arrays& at) {
  const Array& a = at[0];
  const Array& b = at[1];
  const Array& x = at[2];
  const Array flips = x * (b + 1) > (1 - x) * (a + 1);
  const Array mass = lower_beta_mass(where(flips, b, a), where(flips, a, b), where(flips, 1 - x, x),
                                     where(flips, x, 1 - x));
  return where(a > 0 && b > 0 && x >= 0 && x <= 1, where(flips, 1 - mass, mass), NAN);
}

/// The slopes in `a` and `b` are found forwards, so that reverse mode saves no point of the
/// integral.
Array beta_tangent(const Arrays& at, const Array& /*y*/, const Arrays& dx) {
  const Array& a = at[0];
  const Array& b = at[1];
  const Array& x = at[2];
  const Array is_end = x == 0 || x == 1;
  const Array at_end = exp(log_power(x, a - 1) + log_power(1 - x, b - 1) + ir::log_gamma(a + b) -
                           ir::log_gamma(a) - ir::log_gamma(b));
  Array change =
      ir::scale(dx[2], where(is_end, at_end, beta_kernel(a, b, x, 1 - x) / (x * (1 - x))));
  const ir::GraphPtr mass =
      ir::build_graph(ir::types_of(at), [](const Arrays& in) { return Arrays{beta_mass(in)}; });
  for (const int i : {0, 1}) {
    transforms::Duals along{at, Arrays(at.size())};
    along.tangents[i] = ones_like(x);
    const Array slope = transforms::inline_jvp(mass, along, transforms::Purpose::kRun).tangents[0];
    change += ir::scale(dx[i], where(is_end, 0, slope));
  }
  return change;
}

}  // namespace

Array lgamma(const Operand& x) {
  return ir::rounded_once("lgamma", x, ir::real_float, ir::log_gamma);
}

Array digamma(const Operand& x) {
  const ir::OpScope scope("digamma", x.where());
  return polygamma(0, x);
}

Array polygamma(int order, const Operand& x) {
  return ir::rounded_once("polygamma", x, ir::real_float, [&](const Array& v) {
    if (order < 0 || order > kMaxOrder) {
      ir::fail("the order must be from 0 to ", kMaxOrder, ", not ", order, ".");
    }
    return ir::polygamma(order, v);
  });
}

Array gammainc(const Operand& a, const Operand& x) {
  const ir::OpScope scope("gammainc", a.where());
  return incomplete_gamma(a, x, /*above=*/false);
}

Array gammaincc(const Operand& a, const Operand& x) {
  const ir::OpScope scope("gammaincc", a.where());
  return incomplete_gamma(a, x, /*above=*/true);
}

Array betainc(const Operand& a, const Operand& b, const Operand& x) {
  const ir::OpScope scope("betainc", a.where());
  return in_f64({"betainc"}, {a, b, x},
                [](const Arrays& in) { return ir::with_tangent(in, beta_mass, beta_tangent); });
}

}  // namespace weft
