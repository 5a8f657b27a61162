// Functions that split their argument as n ln 2 + r, and build 2^n from its bits.
#include <numbers>

#include "backends/src/kernel/scalar/idioms.h"
#include "backends/src/kernel/scalar/transcendental.h"

namespace weft::backends::scalar {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

constexpr int kExponentBias = 127;
/// e^x rounds to zero below the first, and overflows above the second.
constexpr double kUnderflow = -104;
constexpr double kOverflow = 89;

/// x - n ln 2. The first product is exact, even without FMA.
Term subtract_multiple_of_ln2(Term x, Term n) {
  constexpr double kLeadingBits = 0x1.63p-1;
  return mul_add(n, kLeadingBits - ln2, mul_add(n, -kLeadingBits, x));
}

/// For |r| <= ln 2 / 2.
Term exp_near_zero(Term r) {
  return horner(r, {1, 1, 0.4999923F, 0.16667116F, 0.041890234F, 0.008312453F});
}

/// k tanh(r / k), for |r / k| <= ln 2 / 4. A power of two as k costs no accuracy.
Term tanh_near_zero(Term r, double k) {
  return odd_polynomial(r, {-0.3333127F / (k * k), 0.1311044F / (k * k * k * k)});
}

}  // namespace

Term exp(Term x) {
  x = at_least(at_most(x, kOverflow), kUnderflow);
  const auto [n, bits] = round_product(x, log2e, 2 * kExponentBias);
  // 2^n may be no normal float, but its two halves are. Only the second product can round.
  const Term half = bits >> 1;
  return exp_near_zero(subtract_multiple_of_ln2(x, n)) * float_with_exponent(half) *
         float_with_exponent(bits - half);
}

Term exp_of_negative(Term x) {
  const auto [n, bits] = round_product(x, log2e, kExponentBias);
  return exp_near_zero(mul_add(n, -ln2, x)) * float_with_exponent(bits);
}

Term expm1(Term x) {
  const Term clamped = at_least(at_most(x, kOverflow), -18);
  const auto [n, bits] = round_product(clamped, log2e, kExponentBias - 1);
  const Term r = subtract_multiple_of_ln2(clamped, n);
  const Term curve =
      horner(r, {0.49999997F, 0.16666546F, 0.041667435F, 0.008366259F, 0.0013870646F});
  // 2^n expm1(r) + (2^n - 1), computed at half its size because n may be 128.
  const Term half_scale = float_with_exponent(bits);
  const Term half = mul_add(half_scale, mul_add(r * r, curve, r), half_scale - 0.5);
  return choose(magnitude(x) < 0x1p-25, x, half + half);
}

// With x = n ln 2 / 2 + r, s = 2^n and t = tanh r, the addition formula gives
//
//   tanh x = ((s + 1) t + (s - 1)) / ((s - 1) t + (s + 1)).
//
// That is 15 instructions with one division. One rational function over the whole range would save
// two, but its roundings add up to over 4 ULP near 1, where it also overshoots. This form is odd,
// never exceeds 1 and reaches it exactly.
Term tanh(Term x) {
  x = at_least(at_most(x, 10), -10);
  const auto [n, bits] = round_product(x, 2 * log2e, kExponentBias);
  const Term t = tanh_near_zero(mul_add(n, -ln2 / 2, x), 1);
  const Term s = float_with_exponent(bits);
  const Term below = -(1 - s);  // -0 at n = 0, which leaves the sign of a zero to t
  const Term above = s + 1;
  return mul_add(above, t, below) / mul_add(below, t, above);
}

// With t = 2 tanh(r / 2), e^x is 2^n (2 + t) / (2 - t), so that e^x / (e^x + 1) takes one division.
// Both sides are scaled by 2^64, which keeps them normal when the result is not.
Term sigmoid(Term x) {
  x = at_least(at_most(x, 20), kUnderflow);
  const auto [n, bits] = round_product(x, log2e, kExponentBias + 64);
  const Term t = tanh_near_zero(subtract_multiple_of_ln2(x, n), 2);
  const Term rising = (t + 2) * float_with_exponent(bits);
  return rising / (rising + mul_add(t, -0x1p64, 0x1p65));
}

}  // namespace weft::backends::scalar
