// Functions that split their argument as 2^e (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
#include <numbers>

#include "backends/src/kernel/scalar/idioms.h"
#include "backends/src/kernel/scalar/transcendental.h"

namespace weft::backends::scalar {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

struct Split {
  Term e;
  Term f;
};

/// The e of a positive normal float, as an i32.
Term exponent_of(Term x) {
  constexpr int kSqrtHalfBits = 0x3f3504f3;
  return (reinterpret(x, i32) - kSqrtHalfBits) >> 23;
}

/// x / 2^e, if both that and x are normal or e is 0.
Term scale_down(Term x, Term e) { return reinterpret(reinterpret(x, i32) - (e << 23), f32); }

Split split_normal(Term x) {
  const Term e = exponent_of(x);
  return {cast(e, f32), scale_down(x, e) - 1};
}

Split split(Term x) {
  const Term is_subnormal = x < 0x1p-126;
  const auto [e, f] = split_normal(choose(is_subnormal, x * 0x1p23, x));
  return {e - choose(is_subnormal, constant(x, 23), 0), f};
}

Term log_of(const Split& x) {
  const Term curve = estrin(x.f, {-0.4999999F, 0.33333948F, -0.25001782F, 0.19962151F, -0.16570109F,
                                  0.14916925F, -0.1430936F, 0.087394305F});
  return mul_add(x.e, ln2, mul_add(x.f * x.f, curve, x.f));
}

/// As an f64, good to 35 bits: log(1 + f) = 2 atanh(f / (2 + f)), by its Taylor series.
Term wide_log2(const Split& x) {
  const Term f = cast(x.f, f64);
  const Term s = f / (f + 2);
  const Term series = horner(s * s, {1, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11});
  return mul_add(s * (2 * log2e), series, cast(x.e, f64));
}

/// Of an f64, good to 32 bits wherever the result is within the range of f32.
Term wide_exp2(Term x) {
  constexpr double kShift = 0x1.8p52 + 1023;  // as in round_product
  x = at_least(at_most(x, 160), -160);
  const Term shifted = x + kShift;
  const Term r = (x - (shifted - kShift)) * ln2;
  const Term series =
      horner(r, {1, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320});
  return series * reinterpret(bits_of(shifted) << 52, f64);
}

}  // namespace

Term log(Term x) { return with_log_limits(x, log_of(split(x))); }

Term log_of_normal(Term x) { return log_of(split_normal(x)); }

Term log1p(Term x) {
  // The rounded sum only picks e; f = x / 2^e + (1 / 2^e - 1) keeps the digits that the sum lost.
  const Term sum = x + 1;
  const Term e = exponent_of(sum);
  const Term offset = mul_add(scale_down(constant(x, 4), e), 0.25, -1);  // 1 / 2^128 is subnormal
  return choose(x == 0, x, with_log_limits(sum, log_of({cast(e, f32), scale_down(x, e) + offset})));
}

// The exponential magnifies the error of y log x a hundredfold, so both are computed in f64. A
// power that an f32 can hold exactly then comes out exactly.
Term pow(Term x, Term y) {
  const Term size = magnitude(x);
  Split parts = split(size);
  parts.e = with_log_limits(size, parts.e);
  return with_power_limits(x, y, cast(wide_exp2(wide_log2(parts) * cast(y, f64)), f32));
}

}  // namespace weft::backends::scalar
