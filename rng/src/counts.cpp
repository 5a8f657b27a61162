// The Poisson, binomial and multinomial distributions. A small mean is found by walking up the
// distribution function, and a large one by Hoermann's transformed rejection (1993).
#include <weft/random.h>

#include <cmath>

#include "ir/src/control/bind.h"
#include "ir/src/ops/gamma.h"
#include "ir/src/ops/ops.h"
#include "rng/src/rejection.h"
#include "rng/src/unit.h"

namespace weft::random {
namespace {

using ir::Arrays;
using ir::OpScope;
using Formula = absl::FunctionRef<Array(const Array&)>;

/// The least mean for which the hats are known to cover.
constexpr double kLargeMean = 10;

/// `ratio(k)` is the probability of k + 1 over that of k.
Array by_inversion(const Array& key, const Array& is_wanted, const Array& of_zero, Formula ratio) {
  // Rounding may leave more of the unit than all the remaining terms add up to.
  const auto test = [](const Arrays& in) { return Arrays{in[1] > in[2] && in[2] > 0x1p-60}; };
  const auto step = [&](const Arrays& in) {
    return Arrays{in[0] + 1, in[1] - in[2], in[2] * ratio(in[0])};
  };
  return ir::bind_while(test, step,
                        {ir::constant(f64, 0), where(is_wanted, open_unit(key, 0), 0), of_zero})[0];
}

/// It maps u in (-1/2, 1/2) to (2 a / (1/2 - |u|) + b) u + centre. Over that map's slope, `height`
/// is at least any count's probability.
struct Hat {
  Array a, b, centre, log_height;
};

Array by_rejection(const Array& key, const Array& is_wanted, const Hat& hat, Formula log_chance) {
  return first_accepted(key, is_wanted, [&](const Array& u, const Array& v) {
    const Array margin = 0.5 - abs(u - 0.5);
    const Array k = floor((2 * hat.a / margin + hat.b) * (u - 0.5) + hat.centre);
    const Array level = log(v / (hat.a / square(margin) + hat.b)) + hat.log_height;
    return std::pair{k, level <= log_chance(k)};
  });
}

Array log_poisson(const Array& k, const Array& rate) {
  return where(k >= 0, ir::log_gamma_kernel(k + 1, rate) - log(rate), -INFINITY);
}

Array one_poisson(const Array& key, const Arrays& in) {
  const Array& rate = in[0];
  const Array is_large = rate >= kLargeMean && rate < INFINITY;
  const Array b = 0.931 + 2.53 * sqrt(rate);
  const Hat hat{0.02483 * b - 0.059, b, rate + 0.43, log(1.1239 + 1.1328 / (b - 3.4))};
  const Array large =
      by_rejection(key, is_large, hat, [&](const Array& k) { return log_poisson(k, rate); });
  const Array small = by_inversion(key, rate >= 0 && rate < kLargeMean, exp(-rate),
                                   [&](const Array& k) { return rate / (k + 1); });
  return where(rate >= 0 && rate < INFINITY, where(is_large, large, small), NAN);
}

/// It counts the rarer outcome. A binomial is two Poisson counts, given their sum.
Array one_binomial(const Array& key, const Arrays& in) {
  const Array& n = in[0];
  const Array p = minimum(in[1], 1 - in[1]);
  const Array is_valid = p >= 0 && n >= 0 && n == floor(n) && n < INFINITY;
  const Array is_large = is_valid && n * p >= kLargeMean;
  const auto log_weight = [&](const Array& k) {
    return log_poisson(k, n * p) + log_poisson(n - k, n - n * p);
  };
  const Array spread = sqrt(n * p * (1 - p));
  const Array b = 1.15 + 2.53 * spread;
  const Hat hat{0.0248 * b + 0.01 * p - 0.0873, b, n * p + 0.5,
                log((2.83 + 5.1 / b) * spread) + log_weight(floor((n + 1) * p))};
  const Array large = by_rejection(key, is_large, hat, log_weight);
  const Array odds = p / (1 - p);
  const Array small = by_inversion(key, is_valid && !is_large, exp(n * log1p(-p)),
                                   [&](const Array& k) { return (n - k) / (k + 1) * odds; });
  const Array rarer = where(is_large, large, minimum(small, n));
  return where(is_valid, where(in[1] > 0.5, n - rarer, rarer), NAN);
}

Array as_counts(const Array& counts, DType dtype) {
  if (ir::is_float(dtype)) return ir::convert(counts, dtype);
  if (!ir::is(dtype, ir::kSignedKind)) {
    ir::fail("cannot draw ", dtype, ".\n  Ask for a signed integer or a float dtype.");
  }
  return ir::convert(where(counts < std::ldexp(1, 8 * ir::byte_width(dtype) - 1), counts, -1),
                     dtype);
}

void check_fits(const Operand& mean, DType dtype) {
  const auto& number = mean.number();
  if (number && ir::is_integer(dtype) && number->real > ir::to_scalar(ir::highest(dtype)).real) {
    ir::fail("counts near ", number->real, " do not fit ", dtype, ".\n  Ask for a wider dtype.");
  }
}

Array trial_count(const Operand& trials) {
  return stop_gradient(
      parameter(trials, "the trials must be a whole number from 0 on",
                [](double n) { return n >= 0 && std::isfinite(n) && n == std::floor(n); }));
}

}  // namespace

Array poisson(const Operand& key, const Operand& rate, const Shape& shape, DType dtype) {
  const OpScope scope("random::poisson", key.where());
  const Array mean = parameter(rate, "the rate must be finite and not negative",
                               [](double x) { return x >= 0 && std::isfinite(x); });
  check_fits(rate, dtype);
  return as_counts(for_each_element("poisson", key, draw_shape(shape, {rate}),
                                    {stop_gradient(mean)}, one_poisson),
                   dtype);
}

Array binomial(const Operand& key, const Operand& trials, const Operand& p, const Shape& shape,
               DType dtype) {
  const OpScope scope("random::binomial", key.where());
  const Array chance = parameter(p, "the probability must be from 0 to 1",
                                 [](double x) { return x >= 0 && x <= 1; });
  if (trials.number() && p.number()) check_fits(trials.number()->real * p.number()->real, dtype);
  return as_counts(for_each_element("binomial", key, draw_shape(shape, {trials, p}),
                                    {trial_count(trials), stop_gradient(chance)}, one_binomial),
                   dtype);
}

// Each outcome in turn takes its share of the trials that are left.
Array multinomial(const Operand& key, const Operand& trials, const Operand& p, const Shape& shape,
                  DType dtype) {
  const OpScope scope("random::multinomial", key.where());
  const Shape each = ir::sublist(vectors_shape({}, p), 0, ir::shape_of(p).size() - 1);
  const Operand like_one = zeros(each);
  const Shape whole = draw_shape(shape, {trials, like_one});
  ir::require(ir::type_of(p).dtype, ir::kRealKinds);
  const Array given = moveaxis(stop_gradient(ir::cast(p, f64)), -1, 0);
  const Array weights = given / abs(max(given, 0));
  const Array left = flip(cumsum(flip(weights, 0), 0), 0);
  const Array is_valid = all(weights >= 0, 0) && left[0] > 0 && left[0] < INFINITY;
  const Array shares = where(is_valid, where(weights > 0, minimum(weights / left, 1), 0), NAN);
  const auto step = [&](const Arrays& in) {
    const Array taken = binomial(in[1], in[0], in[2], whole, f64);
    return Arrays{in[0] - taken, taken};
  };
  const std::int64_t outcomes = weights.shape(0);
  const Arrays out = ir::scan(outcomes, {ir::stretch(trial_count(trials), whole)},
                              {random::split(key, outcomes), shares}, step);
  return as_counts(moveaxis(out[1], 0, -1), dtype);
}

}  // namespace weft::random
