// Sine, cosine and tangent split their argument as n pi / 2 + r. A sine and a cosine of one angle
// share all but their last few instructions.
#include <numbers>

#include "backends/src/kernel/wide/wide.h"

namespace weft::backends::wide {
namespace {

using std::numbers::pi;

struct Angle {
  Term quadrant;
  Pair sine, cosine;  // of r, each a leading term and the rest
  Term is_hard;  // n is too large for its products to be exact, or too few of r's digits are left
};

Angle reduce(Term x) {
  const auto [n, bits] = round_product(x, 2 / pi);
  const Pair rough = exact_sum(mul_add(n, -0x1.921fb544p0, x), n * -0x1.0b4611a6p-34);
  const auto [r, lost] = exact_sum(rough.high, mul_add(n, -0x1.3198a2e037073p-69, rough.low));
  const Term z = r * r;
  const Pair bend = exact_sum(constant(x, 1), z * -0.5);
  const Term size = magnitude(x);
  return {
      bits,
      {r,
       mul_add(r * z,
               horner(z, {-0.1666666666666663, 0.008333333333321894, -0.00019841269829428004,
                          2.7557313569095854e-06, -2.5050739957106265e-08, 1.5895792697520362e-10}),
               lost * bend.high)},
      {bend.high,
       mul_add(z * z,
               horner(z, {0.041666666666666595, -0.001388888888887344, 2.4801587289096124e-05,
                          -2.755731424949598e-07, 2.087571019323282e-09, -1.1359007114925103e-11}),
               mul_add(-r, lost, bend.low))},
      (size > 0x1p20) | (magnitude(r) < size * 0x1p-60)};
}

/// sin(x + turns * pi / 2)
Term shifted_sine(LibmFunction function, Term x, int turns) {
  const auto [first_quadrant, sine, cosine, is_hard] = reduce(x);
  const Term quadrant = first_quadrant + turns;
  const Term wave = choose((quadrant & 1) == 0, sine.high + sine.low, cosine.high + cosine.low);
  return patch(reinterpret(bits_of(wave) ^ ((quadrant & 2) << 62), f64), is_hard,
               [&] { return call_libm(function, x); });
}

/// turns * pi / 4 + angle
Term turned(Term turns, Term angle) {
  return mul_add(turns, pi / 4, mul_add(turns, 0x1.1a62633145c07p-55, angle));
}

}  // namespace

Term sin(Term x) { return choose(x == 0, x, shifted_sine(LibmFunction::kSin, x, 0)); }

Term cos(Term x) { return shifted_sine(LibmFunction::kCos, x, 1); }

Term tan(Term x) {
  const auto [quadrant, sine, cosine, is_hard] = reduce(x);
  const Term is_even = (quadrant & 1) == 0;
  const Pair above =
      exact_sum(choose(is_even, sine.high, -cosine.high), choose(is_even, sine.low, -cosine.low));
  const Pair below =
      exact_sum(choose(is_even, cosine.high, sine.high), choose(is_even, cosine.low, sine.low));
  const Term rough = above.high / below.high;
  const Term usual = rough + mul_add(-rough, below.low, above.low) / below.high;
  return patch(choose(x == 0, x, usual), is_hard, [&] { return call_libm(LibmFunction::kTan, x); });
}

Term atan2(Term y, Term x) {
  const Term is_steep = magnitude(x) < magnitude(y);
  const Term less = magnitude(choose(is_steep, x, y));
  const Term more = magnitude(choose(is_steep, y, x));
  // A slope over a half is measured from the diagonal, at a scale at which the sum is finite.
  const Term is_high = (less + less > more) | ((less == more) & (less != 0));
  const Term scale = choose(more > 1, 0.5, constant(x, 1));
  const Pair sum = exact_sum(more * scale, less * scale);
  const Term rough = choose(is_high, (less - more) * scale, less) / choose(is_high, sum.high, more);
  // Two zeros and two infinities have an angle, although they have no quotient.
  const Term slope = choose(less == more, 0, rough);
  const Term lost = choose(is_high & (less != more), -slope * (sum.low / sum.high), 0);
  const Term z = slope * slope;
  const Term angle =
      slope + mul_add(slope * z,
                      horner(z, {-0.33333333333332954, 0.199999999998974, -0.1428571427595821,
                                 0.11111110643283593, -0.09090895876502658, 0.0769206865382885,
                                 -0.06663761134223066, 0.058579880046153776, -0.05120714329545697,
                                 0.04183099715308558, -0.027383354987456195, 0.010082620054629733}),
                      lost);
  const Term in_octant = choose(is_high, 1, constant(x, 0));
  const Term in_quadrant = choose(is_steep, 2 - in_octant, in_octant);
  const Term is_left = has_sign_bit(x);
  const Term turns = choose(is_left, 4 - in_quadrant, in_quadrant);
  return with_sign_of(magnitude(turned(turns, choose(is_steep ^ is_left, -angle, angle))), y);
}

}  // namespace weft::backends::wide
