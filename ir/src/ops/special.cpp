#include "ir/src/ops/special.h"

#include "ir/src/ops/ops.h"

#include <numbers>

namespace weft::ir {

Array polynomial(const Array& x, const std::vector<double>& coefficients) {
  auto next = coefficients.rbegin();
  Array total = x * *next++;
  while (next + 1 != coefficients.rend()) total = (total + *next++) * x;
  return total + *next;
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
           polynomial(t, {1.8275418, -1.2767063, 0.57656795, -0.118462496, -0.026215103, 0.01743087,
                          0.0025247952, -0.0025140664, -0.0005371139, 0.00028088465, 8.886157e-05});
  }
  return reciprocal *
         polynomial(t, {1.8275417922606192,      -1.2767059470482311,    0.5765689205546556,
                        -0.11847083516726781,    -0.026226518321677786,  0.017477769528111493,
                        0.002575791943131384,    -0.002621503290776932,  -0.0006431402256556694,
                        0.0003870071087464426,   0.00019756053499707434, -3.3191028433499093e-05,
                        -5.1881568143673004e-05, -8.855308884039764e-06, 9.170766036376664e-06,
                        5.735678572357424e-06,   -4.503383369624558e-08, -1.5968716548234499e-06,
                        -6.27560959943236e-07,   2.0411862469761262e-07, 2.0950552491809066e-07,
                        1.2208019728416171e-08,  -2.688144414375218e-08, -5.9000770765612075e-09});
}

}  // namespace weft::ir
