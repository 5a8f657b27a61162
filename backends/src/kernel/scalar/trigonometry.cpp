// Sine, cosine and tangent split their argument as n pi / 2 + r. A sine and a cosine of one angle
// share all but their last few instructions.
#include <numbers>

#include "backends/src/kernel/scalar/idioms.h"
#include "backends/src/kernel/scalar/transcendental.h"

namespace weft::backends::scalar {
namespace {

using std::numbers::pi;

Rounded quarter_turns(Term x) { return round_product(x, 2 / pi); }

/// x - n pi / 2 with one rounding, by way of f64. Here and below, the parts of pi / 2 are all
/// positive, which keeps the sign of a zero.
Term precise_remainder(Term x) {
  const Term n = cast(quarter_turns(x).value, f64);
  return cast(mul_add(n, -0x1.0b4611a626331p-34, mul_add(n, -0x1.921fb544p0, cast(x, f64))), f32);
}

Term remainder(Term x) {
  if (!x.builder->has_fma()) return precise_remainder(x);
  const Term n = quarter_turns(x).value;
  for (const double part : {0x1.921fb4p0, 0x1.4442dp-24, 0x1.84698ap-48}) x = mul_add(n, -part, x);
  return x;
}

/// Beyond 2^18, n is too rough to keep r within the polynomials' range of 0.82.
Term with_huge_angles(LibmFunction function, Term x, Term usual) {
  return patch(usual, magnitude(x) > 0x1p18, [&] { return call_libm(function, x); });
}

/// sin(x + turns * pi / 2)
Term shifted_sine(Term x, int turns) {
  const Term r = remainder(x);
  const Term sine = odd_polynomial(r, {-0.16666651F, 0.008331925F, -0.00019484117F});
  const Term cosine = horner(r * r, {1, -0.5F, 0.041666638F, -0.0013886959F, 2.439365e-05F});
  const Term quadrant = quarter_turns(x).bits + turns;
  const Term unsigned_result = choose((quadrant & 1) == 0, sine, cosine);
  return reinterpret(bits_of(unsigned_result) ^ ((quadrant & 2) << 30), f32);
}

}  // namespace

Term sin(Term x) { return with_huge_angles(LibmFunction::kSin, x, shifted_sine(x, 0)); }

Term cos(Term x) { return with_huge_angles(LibmFunction::kCos, x, shifted_sine(x, 1)); }

Term tan(Term x) {
  const Term t =
      odd_polynomial(precise_remainder(x), {0.33333367F, 0.13332072F, 0.054126136F, 0.02094492F,
                                            0.011696837F, -0.0009841458F, 0.0048967F});
  return with_huge_angles(LibmFunction::kTan, x,
                          choose((quarter_turns(x).bits & 1) == 0, t, -1 / t));
}

Term atan2(Term y, Term x) {
  const Term rise = magnitude(y);
  const Term run = magnitude(x);
  const Term is_steep = run < rise;
  // Two zeros and two infinities have an angle, although they have no quotient.
  const Term slope = choose(rise == run, cast(rise != 0, f32),
                            choose(is_steep, run, rise) / choose(is_steep, rise, run));
  const Term in_octant =
      odd_polynomial(slope, {-0.33333153F, 0.19993769F, -0.14211024F, 0.10665893F, -0.075519934F,
                             0.043209426F, -0.01636652F, 0.0029203598F});
  const Term in_quadrant = choose(is_steep, pi / 2 - in_octant, in_octant);
  return with_sign_of(choose(has_sign_bit(x), pi - in_quadrant, in_quadrant), y);
}

}  // namespace weft::backends::scalar
