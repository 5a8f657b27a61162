// LLVM reasons about signs, zeros, infinities and NaN across neighbouring ops, and has erred there.
#include <weft/weft.h>

#include <cmath>
#include <functional>
#include <limits>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft {
namespace {

using Unary = std::function<Array(const Array&)>;
using Binary = std::function<Array(const Array&, double)>;

TEST_CASE("comparisons and choices of magnitudes are right in every combination", "[cpu]") {
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::vector<Unary> sources = {[](const Array& x) { return x; },
                                      [](const Array& x) { return abs(x); },
                                      [](const Array& x) { return -abs(x); },
                                      [](const Array& x) { return abs(-x); },
                                      [](const Array& x) { return copysign(x, 1.0); },
                                      [](const Array& x) { return abs(x) * abs(x + 1); },
                                      [](const Array& x) { return where(x <= 0, 0.0 - x, x); }};
  const std::vector<Binary> choices = {
      [](const Array& a, double c) { return maximum(a, c); },
      [](const Array& a, double c) { return maximum(c, a); },
      [](const Array& a, double c) { return minimum(a, c); },
      [](const Array& a, double c) { return minimum(c, a); },
      [](const Array& a, double c) { return clip(a, c, kInfinity); },
      [](const Array& a, double c) { return where(isnan(a), a, where(a >= c, a, c)); },
      [](const Array& a, double c) { return where(isinf(a), a, where(a <= c, a, c)); },
      [](const Array& a, double c) { return where(isfinite(a), where(a > c, c, a), a); },
      [](const Array& a, double c) {
        return where(a < c || isnan(a), 1, where(a > c && a < kInfinity, 2, a));
      }};
  const DType dtype = GENERATE(f32, f64);
  const double bound =
      GENERATE(0.0, -0.0, 1.0, kInfinity, double{std::numeric_limits<float>::min()});
  const Array x =
      array({-2.0, 5.0, -0.5, 0.0, -0.0, 1e-40, -1e-40, kInfinity, -kInfinity, double{NAN}, -9.0})
          .astype(dtype);
  // An argument for each, so that they share nothing.
  const auto all = [&](const std::vector<Array>& xs) {
    std::vector<Array> results;
    for (const Unary& source : sources) {
      for (const Binary& choice : choices)
        results.push_back(choice(source(xs[results.size()]), bound));
    }
    return results;
  };
  const std::vector<Array> xs(sources.size() * choices.size(), x);
  CAPTURE(dtype, bound);
  CHECK(test::close(jit(all)(xs), jit(all, {.backend = Backend::kInterpreter})(xs), 0));
  CHECK(jit([](const Array& a) { return relu(abs(a)); })(x)[0].item<int>() == 2);
}

}  // namespace
}  // namespace weft
