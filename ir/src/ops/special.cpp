#include "ir/src/ops/special.h"

#include <numbers>
#include <span>

#include "ir/src/ops/ops.h"

namespace weft::ir {

namespace {

Array horner(const Array& x, Array total, std::span<const double> lower) {
  for (auto c = lower.rbegin(); c != lower.rend(); ++c) total = total * x + *c;
  return total;
}

}  // namespace

// One long chain would wait for each of its steps. So the higher terms, whose rounding matters
// least, are taken four at a time.
Array polynomial(const Array& x, const std::vector<double>& coefficients) {
  constexpr std::size_t kGroup = 4;
  std::span<const double> left = coefficients;
  const auto take = [&](std::size_t count) {
    const auto top = left.last(count);
    left = left.first(left.size() - count);
    return horner(x, x * top[count - 1] + top[count - 2], top.first(count - 2));
  };
  if (left.size() <= 2 * kGroup) return take(left.size());
  Array total = take(kGroup);
  while (left.size() >= kGroup + 2) total = total * square(square(x)) + take(kGroup);
  return horner(x, total, left);
}

Array tanh_slope(const Array& x) {
  const Array decay = exp(-2 * abs(x));
  return where(abs(x) < 1, 1 - square(tanh(x)), 4 * decay / square(1 + decay));
}

Array sigmoid_slope(const Array& x) { return 0.25 * tanh_slope(0.5 * x); }

Array normal_density(const Array& x) {
  return exp(-0.5 * x * x) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

// scripts/fit_polynomials.py prints the coefficients.
Array mills_ratio(const Array& x) {
  const Array reciprocal = 1 / (x + 3);
  const Array t = 1 - 6 * reciprocal;
  if (x.dtype() == f32) {
    return reciprocal *
           polynomial(t, {1.8275418, -1.2767063, 0.5765686, -0.118462436, -0.026220074, 0.01743064,
                          0.0025385716, -0.002513753, -0.00055273774, 0.00028074326, 9.50739e-05});
  }
  return reciprocal *
         polynomial(t, {1.8275417922606199,     -1.2767059470482243,     0.5765689205544805,
                        -0.11847083516799778,   -0.026226518313334963,   0.01747776955062306,
                        0.002575791788269117,   -0.002621503611571171,   -0.000643138739601364,
                        0.0003870096669780666,  0.0001975521097149519,   -3.32036358437804e-05,
                        -5.185124866845536e-05, -8.814734000744242e-06,  9.098870016645248e-06,
                        5.647946902147315e-06,  6.878218543549132e-08,   -1.4684521216284392e-06,
                        -7.466357492991159e-07, 7.85801492957801e-08,    2.8853911008002097e-07,
                        9.070294903831456e-08,  -5.7024456265401596e-08, -3.428765853712419e-08,
                        5.030664138003593e-09,  4.51656600378369e-09});
}

}  // namespace weft::ir
