// Functions that split their argument as n ln 2 + r, and build 2^n from its bits.
#include <numbers>

#include "backends/src/kernel/wide/wide.h"

namespace weft::backends::wide {
namespace {

constexpr int kExponentBias = 1023;
/// e^x rounds to zero below the first, and overflows above the second.
constexpr double kUnderflow = -746;
constexpr double kOverflow = 710;

struct Reduced {
  Pair r;     // the first part is exact, and the second is not rounded into it
  Term bits;  // of n plus the bias
};

Reduced reduce(Term x, int bias) {
  const auto [n, bits] = round_product(x, std::numbers::log2e, bias);
  return {{mul_add(n, -kLn2High, x), n * -kLn2Low}, bits};
}

/// (e^r - 1 - r - r^2 / 2) / r^3, for |r| <= ln 2 / 2.
Term cubic_part(Term r) {
  return estrin(
      r, {0.16666666666666677, 0.04166666666666668, 0.008333333333321445, 0.0013888888888877447,
          0.00019841269886556326, 2.480158734060745e-05, 2.7557243805098436e-06,
          2.7557259219475474e-07, 2.510917043630334e-08, 2.0919495079235584e-09});
}

/// (e^r - 1 - r) / r^2
Term square_part(Term r) { return mul_add(cubic_part(r), r, 0.5); }

/// 2^n may be no normal float, but its two halves are. Only the second product can round.
Term scaled_in_halves(Term x, Term bits) {
  const Term half = bits >> 1;
  return x * float_with_exponent(half) * float_with_exponent(bits - half);
}

}  // namespace

Pair exact_sum(Term larger, Term smaller) {
  const Term sum = larger + smaller;
  return {sum, (larger - sum) + smaller};
}

Pair exact_product(Term x, Term y) {
  const Term product = x * y;
  if (x.builder->has_fma()) return {product, mul_add(x, y, -product)};
  // Dekker's: halves of the digits multiply without rounding.
  const auto halves = [](Term v) {
    const Term spread = v * (0x1p27 + 1);
    const Term high = spread - (spread - v);
    return Pair{high, v - high};
  };
  const Pair a = halves(x), b = halves(y);
  return {product, ((a.high * b.high - product) + a.high * b.low + a.low * b.high) + a.low * b.low};
}

Term exp(Term x) {
  const auto [parts, bits] = reduce(at_least(at_most(x, kOverflow), kUnderflow), 2 * kExponentBias);
  const Term r = parts.high + parts.low;
  return scaled_in_halves(1 + mul_add(r * r, square_part(r), r), bits);
}

Term exp_of_pair(const Pair& x) {
  const Term clamped = at_least(at_most(x.high, kOverflow), kUnderflow);
  const auto [parts, bits] = reduce(clamped, 2 * kExponentBias);
  const auto [r, lost] = exact_sum(parts.high, parts.low + choose(clamped == x.high, x.low, 0));
  const Pair square = exact_product(r, r);
  const Pair linear = exact_sum(constant(r, 1), r);
  const Pair most = exact_sum(linear.high, square.high * 0.5);
  const Term errors = mul_add(lost, most.high, mul_add(square.low, 0.5, linear.low + most.low));
  return scaled_in_halves(most.high + mul_add(square.high * r, cubic_part(r), errors), bits);
}

Term expm1(Term x) {
  const auto [parts, bits] = reduce(at_least(at_most(x, kOverflow), -40), kExponentBias - 1);
  const auto [r, lost] = exact_sum(parts.high, parts.low);
  // 2^n expm1(r) + (2^n - 1), computed at half its size because n may be 1024.
  const Term half_scale = float_with_exponent(bits);
  const Pair most = exact_sum(half_scale - 0.5, half_scale * r);
  const Term rest = mul_add(r * r, square_part(r), lost);
  const Term half = most.high + mul_add(half_scale, rest, most.low);
  return choose(magnitude(x) < 0x1p-54, x, half + half);
}

Term tanh(Term x) {
  const Term size = at_most(magnitude(x), 20);
  const auto [parts, bits] = reduce(size + size, kExponentBias);
  const Term r = parts.high + parts.low;
  const Term scale = float_with_exponent(bits);
  const Term far = 1 - 2 / mul_add(scale, mul_add(r * r, square_part(r), r), scale + 1);
  const Term square = size * size;
  const Term near = mul_add(
      size * square,
      estrin(square, {-0.3333333333333331, 0.13333333333329325, -0.05396825396587371,
                      0.02186948846444173, -0.008863234253761013, 0.0035921134819102865,
                      -0.001455722922966179, 0.000589439943326455, -0.00023698089642281027,
                      9.150736388124502e-05, -3.0138519406503825e-05, 6.022088690654122e-06}),
      size);
  return with_sign_of(choose(size < 0.625, near, far), x);
}

Term sigmoid(Term x) {
  const Term decay = exp(-magnitude(x));
  const Pair below = exact_sum(constant(x, 1), decay);
  const Term rough = choose(x < 0, decay, 1) / below.high;
  // What the sum lost is put back, with 1 / below from the quotient.
  return mul_add(-rough, below.low * choose(x < 0, 1 - rough, rough), rough);
}

}  // namespace weft::backends::wide
