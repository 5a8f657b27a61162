#include <weft/ops.h>
#include <weft/special.h>

#include <numbers>
#include <vector>

#include "ir/src/ops/operands.h"
#include "ir/src/ops/special.h"

namespace weft {
namespace {

/// The power series, whose terms are all positive, until the asymptotic one is exact.
Array scaled_bessel(int order, const Array& x) {
  const bool is_wide = x.dtype() == f64;
  const double limit = is_wide ? 20 : 9;
  // In units of 8, no coefficient underflows.
  std::vector<double> near{1};
  for (int k = 1; k < (is_wide ? 36 : 17); ++k) {
    near.push_back(near.back() * 16 / (k * (k + order)));
  }
  std::vector<double> far{std::numbers::inv_sqrtpi / std::numbers::sqrt2};
  for (int k = 1; k < (is_wide ? 25 : 12); ++k) {
    far.push_back(far.back() * ((2 * k - 1) * (2 * k - 1) - 4 * order * order) / (8 * k));
  }
  const Array size = abs(x);
  const Array series = ir::polynomial(square(x * 0.125), near) * exp(-size);
  const Array asymptote = ir::polynomial(1 / size, far) * rsqrt(size);
  return order == 0 ? where(size < limit, series, asymptote)
                    : where(size < limit, 0.5 * x * series, sign(x) * asymptote);
}

}  // namespace

Array i0e(const Operand& x) {
  return ir::rounded_once("i0e", x, ir::real_float,
                          [](const Array& v) { return scaled_bessel(0, v); });
}

Array i1e(const Operand& x) {
  return ir::rounded_once("i1e", x, ir::real_float,
                          [](const Array& v) { return scaled_bessel(1, v); });
}

}  // namespace weft
