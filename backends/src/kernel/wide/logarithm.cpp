// Functions that split their argument as 2^e (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
// With s = f / (2 + f), log(1 + f) is 2 atanh s.
#include "backends/src/kernel/wide/wide.h"

namespace weft::backends::wide {
namespace {

struct Split {
  Term e, f;
};

Split split_normal(Term x) {
  constexpr std::uint64_t kOne = 0x3ff0000000000000, kSqrtHalf = 0x3fe6a09e667f3bcd;
  constexpr std::uint64_t kFraction = (std::uint64_t{1} << 52) - 1;
  const Term moved = bits_of(x) + (kOne - kSqrtHalf);
  // Few processors convert a vector of i64s, so the exponent becomes the last digits of a float.
  return {reinterpret((moved >> 52) | bits_of(constant(x, 0x1p52)), f64) - (0x1p52 + 1023),
          reinterpret((moved & kFraction) + kSqrtHalf, f64) - 1};
}

Split split(Term x) {
  const Term is_subnormal = x < 0x1p-1022;
  const auto [e, f] = split_normal(choose(is_subnormal, x * 0x1p52, x));
  return {e - choose(is_subnormal, constant(x, 52), 0), f};
}

/// The logarithm plus a tiny `extra`. 2s is f - f^2 / 2 + s f^2 / 2, whose first term is exact.
Pair log_of(const Split& x, const TermOrNumber& extra) {
  const Term s = x.f / (x.f + 2);
  const Term z = s * s;
  const Term half_square = 0.5 * x.f * x.f;
  const Term curve = mul_add(
      z + z,
      estrin(z, {0.3333333333333368, 0.19999999999702747, 0.14285714372035224, 0.11111099211784607,
                 0.09091785646812081, 0.0765694346174235, 0.07398739903133479}),
      half_square);
  const Term small = mul_add(s, curve, mul_add(x.e, kLn2Low, extra));
  return exact_sum(x.e * kLn2High, x.f - (half_square - small));
}

/// Good to 64 bits.
Pair precise_log_of(const Split& x) {
  const Pair below = exact_sum(constant(x.f, 2), x.f);
  const Term inverse = 1 / below.high;
  const Term s = x.f * inverse;
  const Pair again = exact_product(s, below.high);
  const Term s_low = mul_add(-s, below.low, (x.f - again.high) - again.low) * inverse;
  const Pair z = exact_product(s, s);
  const Pair cube = exact_product(z.high, s);
  const Pair series = exact_sum(
      constant(s, 1.0 / 3),
      mul_add(z.high,
              horner(z.high, {0.19999999999999987, 0.1428571428572334, 0.11111111108608879,
                              0.090909094519849, 0.07692277427020146, 0.0666819333288554,
                              0.0583677420006253, 0.05999333955484729}),
              0x1.5555555555555p-56));
  const Pair curve = exact_product(cube.high, series.high);
  const Term cube_low = mul_add(z.low, s, cube.low);
  const Term errors = mul_add(cube.high, series.low, mul_add(cube_low, series.high, curve.low)) +
                      s_low / (1 - z.high);
  const Pair half = exact_sum(s, curve.high);
  const Pair most = exact_sum(x.e * kLn2High, half.high + half.high);
  return exact_sum(most.high, mul_add(half.low + errors, 2, mul_add(x.e, kLn2Low, most.low)));
}

}  // namespace

Term log(Term x) { return with_log_limits(x, log_of(split(x), 0).high); }

Pair log_of_normal(Term x) { return log_of(split_normal(x), 0); }

Term log1p(Term x) {
  const Term sum = x + 1;
  const Term lost = choose(x > 1, (x - sum) + 1, (1 - sum) + x);
  const Term usual = with_log_limits(sum, log_of(split_normal(sum), lost / sum).high);
  return choose(magnitude(x) < 0x1p-54, x, usual);
}

// The exponential magnifies the error of y log x up to 700 times, so that has twice the digits. A
// power that an f64 can hold exactly then comes out exactly.
Term pow(Term x, Term y) {
  const Term size = magnitude(x);
  const Pair log = precise_log_of(split(size));
  const Term bounded = at_least(at_most(y, 0x1p900), -0x1p900);
  const Pair product = exact_product(with_log_limits(size, log.high), bounded);
  return with_power_limits(x, y,
                           exp_of_pair({product.high, mul_add(log.low, bounded, product.low)}));
}

}  // namespace weft::backends::wide
