// In a tail the normal's mass underflows, and over a narrow interval it cancels. The hazard does
// neither: it is the density over the mass beyond, and grows almost as x does. Its integral from
// the nearer bound to the sample is an exponential variable, cut off at the farther bound.
#include "rng/src/normal_tail.h"

#include "ir/src/ops/ops.h"

#include "ir/src/ops/float_format.h"
#include "ir/src/ops/special.h"

namespace weft::random {
namespace {

/// The first guess is good to two digits, and each step at least doubles them.
constexpr int kNewtonSteps = 3;

Array hazard(const Array& x) { return 1 / ir::mills_ratio(x); }

/// The hazard's integral from `start` over `width`, given its values at both ends. Over a narrow
/// width the logarithm has no digits left, and a trapezoid has them all.
Array exposure(const Array& start, const Array& width, const Array& first, const Array& last) {
  const double narrow = std::cbrt(ir::FloatFormat(start.dtype()).epsilon());
  return where(width < narrow, width * (0.5 * first + 0.5 * last),
               width * (start + 0.5 * width) + log(last / first));
}

/// The same quantile, for 0 <= low.
Array upper_quantile(const Array& u, const Array& low, const Array& high) {
  const Array first = hazard(low);
  const Array target = -log1p(u * expm1(-exposure(low, high - low, first, hazard(high))));
  // This would be the width if the hazard's slope were 1.
  const Array linear = target / first;
  Array width = 2 * linear / (1 + sqrt(1 + 2 * linear / first));
  for (int step = 0; step < kNewtonSteps; ++step) {
    const Array last = hazard(low + width);
    width -= (exposure(low, width, first, last) - target) / last;
  }
  return low + width;
}

}  // namespace

Array tail_quantile(const Array& u, const Array& low, const Array& high) {
  const Array is_lower = low < 0;
  const double last_unit = 1 - ir::FloatFormat(u.dtype()).epsilon();
  const Array size = upper_quantile(where(is_lower, last_unit - u, u), where(is_lower, -high, low),
                                    where(is_lower, -low, high));
  return where(is_lower, -size, size);
}

}  // namespace weft::random
