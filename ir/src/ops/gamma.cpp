// scripts/fit_polynomials.py prints the fitted coefficients.
#include "ir/src/ops/gamma.h"

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "ir/src/ops/float_format.h"
#include "ir/src/ops/operands.h"
#include "ir/src/ops/ops.h"
#include "ir/src/ops/slopes.h"
#include "ir/src/ops/special.h"

namespace weft::ir {
namespace {

using std::numbers::pi;

/// From here on the asymptotic series are exact to f64's precision.
constexpr int kLarge = 8;

/// term(2, B_2), term(4, B_4), ... for the Bernoulli numbers: as many as the dtype needs.
std::vector<double> bernoulli_terms(DType dtype, absl::FunctionRef<double(int, double)> term) {
  constexpr std::array kNumbers = {1.0 / 6,       -1.0 / 30,      1.0 / 42, -1.0 / 30,
                                   5.0 / 66,      -691.0 / 2730,  7.0 / 6,  -3617.0 / 510,
                                   43867.0 / 798, -174611.0 / 330};
  return each(range(0, dtype == f64 ? kNumbers.size() : 3),
              [&](int k) { return term(2 * k + 2, kNumbers.at(k)); });
}

/// log Gamma(2 + u), for |u| <= 1/2.
Array log_gamma_near_two(const Array& u) {
  if (u.dtype() == f32) {
    return u * polynomial(u, {0.42278433, 0.32246703, -0.067352295, 0.020581625, -0.0073859207,
                              0.0028788687, -0.0011874848, 0.00057025126, -0.00025056204});
  }
  return u * polynomial(u, {0.42278433509846713, 0.32246703342411326, -0.0673523010531981,
                            0.02058080842778038, -0.0073855510286719986, 0.002890510331034267,
                            -0.0011927539118428156, 0.0005096695154115458, -0.00022315475400520507,
                            9.945767355819498e-05, -4.49263133791557e-05, 2.0505590755833454e-05,
                            -9.438715099211532e-06, 4.38470440459836e-06, -2.0439048107029907e-06,
                            9.200527894968101e-07, -4.3252393445604814e-07, 2.78740805211359e-07,
                            -1.3219945666117874e-07});
}

/// What Stirling's formula leaves out, for a large `x`.
Array stirling_series(const Array& x) {
  const Array r = 1 / x;
  return r * polynomial(r * r, bernoulli_terms(x.dtype(),
                                               [](int n, double b) { return b / (n * (n - 1)); }));
}

const double kHalfLogTau = std::log(2 * pi) / 2;

/// For x >= -1/2. The recurrence leads from near 2 to any small `x`, and the zeros at 1 and 2 come
/// out with all their digits.
Array log_gamma_unreflected(const Array& x) {
  const Array whole = round(x);
  const Array u = x - whole;
  Array steps = where(whole >= 2, 1, where(whole == 1, x, abs(x) * (1 + x)));
  for (int j = 2; j < kLarge; ++j) steps *= where(whole > j, u + j, 1);
  const Array logarithm = log(where(x < kLarge, steps, x));
  return where(x < kLarge, log_gamma_near_two(u) + where(whole >= 2, logarithm, -logarithm),
               (x - 0.5) * (logarithm - 1) + (kHalfLogTau - 0.5) + stirling_series(x));
}

Array log_gamma_value(const Array& x) {
  const Array reflects = x < -0.5;
  const Array direct = log_gamma_unreflected(where(reflects, -x, x));
  const Array reflected = -log(abs(x * sin(pi * (x - round(x)))) * std::numbers::inv_pi) - direct;
  return where(isinf(x), INFINITY, where(reflects, reflected, direct));
}

/// digamma(1 + f), for f in [0, 1), with its zero as a factor.
Array digamma_past_one(const Array& f) {
  const Array from_zero = (f - (0x1.762d86p0 - 1)) - 1.2438149938918909e-08;
  if (f.dtype() == f32) {
    return from_zero *
           polynomial(f - 0.5, {0.9510559, -0.42362744, 0.24053845, -0.14840224, 0.09511622,
                                -0.06200707, 0.03936942, -0.026048882, 0.023909071, -0.015906317});
  }
  return from_zero *
         polynomial(f - 0.5,
                    {0.951055876031833,      -0.4236274212814605,     0.2405424842407742,
                     -0.14840492305390884,   0.09498872445494122,     -0.061922133273064534,
                     0.04076083381242074,    -0.02697579675613825,    0.0179072524394512,
                     -0.011908218001568644,  0.007926944646403797,    -0.005279964873257405,
                     0.003519006401502276,   -0.002345267632540769,   0.0015566317474486838,
                     -0.0010376374098418604, 0.0007233266279287554,   -0.0004821990530566789,
                     0.0002272331660987376,  -0.00015148586836773365, 0.00025968482126430747,
                     -0.00017312261802727394});
}

Array digamma_value(const Array& x) {
  const Array z = where(x < 0, 1 - x, x);
  const Array whole = floor(z);
  const Array f = z - whole;
  // The recurrence's terms, over one denominator.
  Array above = where(whole == 0, -1, zeros_like(z));
  Array below = where(whole == 0 || z >= kLarge, z, 1);
  for (int j = 1; j < kLarge - 1; ++j) {
    const Array has_term = whole > j && z < kLarge;
    above = where(has_term, above * (f + j) + below, above);
    below = where(has_term, below * (f + j), below);
  }
  const Array r = 1 / below;
  const Array series =
      polynomial(r * r, bernoulli_terms(x.dtype(), [](int n, double b) { return b / n; }));
  const Array direct =
      where(z < kLarge, digamma_past_one(f) + above * r, log(z) - r * (0.5 + r * series));
  const Array offset = x - round(x);
  return where(x < 0, where(offset == 0, NAN, direct - pi / tan(pi * offset)), direct);
}

/// The derivative of that order of pi cot(pi x), which is a polynomial in the cotangent.
Array cotangent_derivative(int order, const Array& x) {
  std::vector<double> coefficients{0, pi};
  for (int n = 0; n < order; ++n) {
    std::vector<double> next(coefficients.size() + 1);
    for (int k = 1; k < count(coefficients); ++k) {
      next[k - 1] -= pi * k * coefficients[k];
      next[k + 1] -= pi * k * coefficients[k];
    }
    coefficients = next;
  }
  const Array cotangent = 1 / tan(pi * (x - round(x)));
  std::vector<double> alternate;
  for (int k = 1 - order % 2; k < count(coefficients); k += 2) alternate.push_back(coefficients[k]);
  const Array even = polynomial(square(cotangent), alternate);
  return order % 2 == 1 ? even : even * cotangent;
}

/// Hurwitz's zeta function: some terms one by one, and the rest by Euler and Maclaurin.
Array polygamma_value(int order, const Array& x) {
  const int terms = x.dtype() == f64 ? 12 : kLarge;
  const Array z = where(x < 0, 1 - x, x);
  // With the factorial inside the power, neither overflows alone.
  const double root = std::pow(std::tgamma(order + 1), 1.0 / (order + 1));
  const Array r = 1 / (z + terms);
  const auto coefficient = [&](int n, double b) {
    for (int k = 1; k <= n; ++k) b *= (k < n ? order + k : 1.0) / k;
    return b;
  };
  const Array series = polynomial(r * r, bernoulli_terms(x.dtype(), coefficient));
  Array total = root * power(root * r, order) * (1.0 / order + r * (0.5 + r * series));
  for (int j = terms - 1; j >= 0; --j) total += power(root / (z + j), order + 1);
  return where(x < 0, -total - cotangent_derivative(order, x), order % 2 == 1 ? total : -total);
}

Array trigamma_value(const Array& x) { return polygamma_value(1, x); }

/// log Gamma(1 + a), which does not round a tiny `a` away.
Array log_factorial(const Array& a) {
  return where(a < 0.5, log_gamma_near_two(a) - log1p(a), log_gamma(a + 1));
}

/// Below x = 1, the mass under `x` is x^a / Gamma(1 + a) times 1 + a * sum. `slope` is the
/// derivative of a * sum with respect to `a`.
struct Series {
  Series(const Array& a, const Array& x) : sum(zeros_like(x)), slope(sum) {
    Array term = ones_like(x);
    for (int n = 1; n <= 18; ++n) {
      term *= x * (-1.0 / n);
      const Array share = 1 / (a + n);
      sum += term * share;
      slope += n * term * square(share);
    }
  }

  Array sum, slope;
};

/// From x = 1 on, the smaller of the two masses is the kernel times the integral of the density's
/// fall from `x` to x exp(t). This weights that integral with `f(t)`.
Array smaller_tail(const Array& a, const Array& x, absl::FunctionRef<Array(const Array&)> f) {
  const Array is_upper = x >= a;
  const Array gap = where(is_upper, x - a, a - x);
  return integrate_tail(1 / (gap + sqrt(x)), 64, [&](const Array& s) {
    const Array t = where(is_upper, log1p(s), -s);
    const Array fall = exp(-gap * where(is_upper, t, s) - x * exp_excess(t));
    return f(t) * where(is_upper, fall / (1 + s), fall);
  });
}

}  // namespace

Array log_gamma(const Array& x) {
  return with_slopes(x, {log_gamma_value, digamma_value, trigamma_value});
}

Array polygamma(int order, const Array& x) {
  if (order == 0) return with_slopes(x, {digamma_value, trigamma_value});
  return order == 1 ? trigamma_value(x)
                    : convert(polygamma_value(order, convert(x, f64)), x.dtype());
}

// With r = y / (2 + y), the logarithm is 2 atanh(r).
Array log_excess(const Array& y) {
  const Array r = y / (2 + y);
  const auto odd_reciprocals = each(range(0, 17), [](int k) { return 1.0 / (2 * k + 3); });
  return where(abs(y) < 0.5, r * (y - 2 * r * r * polynomial(r * r, odd_reciprocals)),
               y - log1p(y));
}

Array exp_excess(const Array& y) {
  const auto terms = each(range(0, 11), [](int k) { return 1 / std::tgamma(k + 3); });
  return where(abs(y) < 0.2, y * y * polynomial(y, terms), expm1(y) - y);
}

Array log_gamma_kernel(const Array& a, const Array& x) {
  const Array ratio = x / a;
  const Array log_ratio = where(is_normal(ratio), log(ratio), log(x) - log(a));
  const Array deviance =
      where(abs(x - a) < 0.5 * a, a * log_excess((x - a) / a), x - a - a * log_ratio);
  const Array at_peak = where(a < kLarge, a * (log(a) - 1) - log_gamma(a),
                              0.5 * log(a) - kHalfLogTau - stirling_series(a));
  return at_peak - deviance;
}

// The trapezoidal rule in u, where t is exp(u - exp(-u)) widths. Its range, and the callers'
// points, were chosen against mpmath.
Array integrate_tail(const Array& width, std::int64_t points,
                     absl::FunctionRef<Array(const Array&)> f) {
  const double step = 7.68 / static_cast<double>(points);
  const Shape column = inserted(Shape(width.rank(), 1), 0, points);
  const Array u = ir::reshape(convert(iota(i32, points), f64), column) * step - 3.6;
  const Array widths = 1.5 * exp(u - exp(-u));
  return width * sum(step * widths * (1 + exp(-u)) * f(widths * width), 0);
}

Array gamma_mass(const Array& a, const Array& x, bool above) {
  const Array exponent = a * log(x) - log_factorial(a);
  const Array rest = exp(exponent) * a * Series(a, x).sum;
  const Array near = above ? -expm1(exponent) - rest : exp(exponent) + rest;
  const Array smaller = where(isinf(x) || isinf(a) || a == 0, 0,
                              exp(log_gamma_kernel(a, x)) *
                                  smaller_tail(a, x, [](const Array& t) { return ones_like(t); }));
  return where(x < 1 && !isinf(a), near, where((x >= a) == above, smaller, 1 - smaller));
}

Array gamma_quantile_slope(const Array& a, const Array& log_x) {
  const Array x = exp(log_x);
  const Series series(a, x);
  const Array lead = log_x - polygamma(0, a + 1);
  const Array near = -exp(x) * (lead * (1 + a * series.sum) + series.slope) / a;
  const Array far = smaller_tail(a, x, [&](const Array& t) { return lead + 1 / a + t; });
  // There the integral cancels more than Temme's expansion leaves out.
  constexpr double kHuge = 1e8;
  const Array t = log_x - log(a);
  return where(a > kHuge, (1 - t * (0.5 - t / 12) + 1 / (6 * a)) / a,
               where(x < 1, near, where(x >= a, far, -far)));
}

}  // namespace weft::ir
