// Statements from linear algebra, FFTs and special functions, where they are smooth and well posed.
#include <weft/fft.h>
#include <weft/linalg.h>
#include <weft/ops.h>
#include <weft/special.h>

#include <algorithm>

#include "tests/property/statements.h"

namespace weft::test::property {

Arrays factorisation(Scope& scope) {
  const std::int64_t n = std::clamp<std::int64_t>(scope.any_length(), 1, scope.percent(85) ? 3 : 9);
  // Its diagonal dominates, and its eigenvalues are apart.
  const Array a =
      tanh(scope.value({scope.rounded(), {n, n}})) / (4 * n) + diag(arange(n, scope.rounded()) + 1);
  const Array b = scope.value({scope.rounded(), {n}});
  switch (scope.below(6)) {
    case 0: return {linalg::cho_solve(linalg::cholesky(a), b)};
    case 1: return {linalg::solve(flip(a, 0), b)};
    case 2: return {linalg::slogdet(a).logabsdet / n};
    case 3: return {linalg::qr(a).r / n};
    case 4: return {linalg::eigvalsh(a) / n};
    default: break;
  }
  return {linalg::solve_triangular(a, b, {.lower = scope.percent(50)})};
}

Arrays spectrum(Scope& scope) {
  const Array x = scope.any_array(scope.rounded());
  const int axis = scope.below(x.rank());
  const fft::Options options{std::min<std::int64_t>(x.shape(axis), 12), axis, fft::Norm::kOrtho};
  if (scope.percent(50)) return {imag(fft::fft(x, options))};
  return {fft::irfft(conj(fft::rfft(x, options)), options)};
}

Arrays special_function(Scope& scope) {
  const Array x = scope.any_array(scope.rounded());
  switch (scope.below(5)) {
    case 0: return {lgamma(2 + tanh(x))};
    case 1: return {ndtr(x)};
    case 2: return {i1e(2 + tanh(x))};
    case 3: return {hypot(x, 1) - 1};
    default: break;
  }
  return {asinh(x)};
}

Arrays rearrangement(Scope& scope) {
  const Array x = scope.any_array(scope.rounded());
  const std::int64_t n = x.shape(0);
  switch (scope.below(3)) {
    case 0: {
      std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.rank());
      widths[0] = {scope.below(3), scope.below(3)};
      return {pad(x, widths, scope.one_of<PadMode>({PadMode::kReflect, PadMode::kWrap}))};
    }
    case 1: return {segment_prod(tanh(x), scope.indices({n}, n), n)};
    default: break;
  }
  return {searchsorted(cummax(scope.indices({n}, n)), scope.indices({n}, n))};
}

}  // namespace weft::test::property
