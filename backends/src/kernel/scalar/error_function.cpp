#include "backends/src/kernel/scalar/idioms.h"
#include "backends/src/kernel/scalar/transcendental.h"

namespace weft::backends::scalar {

Term erf(Term x) {
  const Term excess = horner(x * x, {0.12837912F, -0.37612325F, 0.11280175F, -0.026711227F,
                                     0.004917484F, -0.00056312163F});
  const Term size = at_most(magnitude(x), 5);
  const Term log_erfc = horner(size - 1, {-1.8496056F, -2.6389604F, -0.84321296F, -0.041062683F,
                                          0.009063397F, -0.001162989F});
  return choose(size > 1, with_sign_of(1 - exp_of_negative(log_erfc), x), mul_add(x, excess, x));
}

// erf_inv(x) / x is nearly a polynomial in w = -log(1 - x^2) up to w = 5, and in sqrt(w) beyond, as
// M. Giles observed. One normal sample in 300 falls in that tail.
Term erf_inv(Term x) {
  const Term w = -log_of_normal(x.builder->has_fma() ? mul_add(-x, x, 1) : (1 - x) * (1 + x));
  const Term curve = estrin(w, {0.011542693F, -0.0023210624F, -0.00014201364F, 5.3441312e-05F,
                                8.23297e-07F, -1.3249261e-06F, 1.4895828e-07F, -5.483172e-09F});
  const Term central = x * mul_add(w * w, curve, mul_add(w, 0.23201483F, 0.8862269F));
  const Term size = magnitude(x);
  return patch(central, size > 0.996625, [&] {
    const Term ratio = horner(square_root(w) - 3,
                              {2.8329768F, 1.0016742F, 0.009440688F, -0.007622636F, 0.0057315086F,
                               -0.0036738534F, 0.0013619377F, 0.0001016523F, -0.0002067362F});
    return x * choose(size < 1, ratio, choose(size == 1, constant(x, kInfinity), kNaN));
  });
}

}  // namespace weft::backends::scalar
