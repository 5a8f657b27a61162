// Composites get their derivatives from the primitives' rules, so a careless spelling shows only
// at ties, kinks and extremes. These are the closed forms there.
#include <weft/autodiff.h>
#include <weft/ops.h>
#include <weft/random.h>

#include <cmath>
#include <functional>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft::test {
namespace {

using RealFunction = std::function<Array(const Array&)>;

/// The first, second, ... derivatives of `f` at `x`.
void check_derivatives(RealFunction f, double x, const std::vector<double>& want,
                       Location where = Location::here()) {
  for (const double& value : want) {
    CAPTURE(where.line, x, &value - want.data());
    f = grad(f);
    CHECK(close(f(full({}, x, f64)), full({}, value, f64), 1e-12));
  }
}

TEST_CASE("smooth composites are smooth where they change branch") {
  const std::vector<double> of_softplus{0.5, 0.25, 0, -0.125};
  check_derivatives([](const Array& x) { return softplus(x); }, 0, of_softplus);
  check_derivatives([](const Array& x) { return logaddexp(x, 3); }, 3, of_softplus);
  check_derivatives([](const Array& x) { return logaddexp(3, x); }, 3, of_softplus);
  check_derivatives([](const Array& x) { return logsumexp(stack({x, 3})); }, 3, of_softplus);
  check_derivatives([](const Array& x) { return softmax(stack({x, 3}))[0]; }, 3, {0.25, 0, -0.125});
  check_derivatives([](const Array& x) { return cosh(x); }, 0, {0, 1, 0});
  check_derivatives([](const Array& x) { return sinh(x); }, 0, {1, 0, 1});
  check_derivatives([](const Array& x) { return asin(x); }, 0, {1, 0, 1});
}

TEST_CASE("saturated activations have finite derivatives") {
  for (const double x : {-1000.0, 1000.0}) {
    const std::vector<double> ramp{x > 0 ? 1.0 : 0.0, 0};
    check_derivatives([](const Array& v) { return softplus(v); }, x, ramp);
    check_derivatives([](const Array& v) { return silu(v); }, x, ramp);
    check_derivatives([](const Array& v) { return gelu(v); }, x, ramp);
    check_derivatives([](const Array& v) { return gelu(v, false); }, x, ramp);
  }
}

TEST_CASE("kinks have the agreed slopes") {
  check_derivatives([](const Array& x) { return relu(x); }, 0, {0, 0});
  check_derivatives([](const Array& x) { return clip(x, 0, 1); }, 1, {0.5, 0});
  check_derivatives([](const Array& x) { return norm(stack({x, x})); }, 0, {0});
}

TEST_CASE("whole powers differentiate at zero and below") {
  check_derivatives([](const Array& x) { return power(x, 0); }, 0, {0});
  check_derivatives([](const Array& x) { return power(x, 3); }, 0, {0, 0, 6, 0});
  check_derivatives([](const Array& x) { return power(x, 11); }, -1, {11, -110});
}

TEST_CASE("an impossible event adds nothing to a derivative") {
  const auto never = [](const Array& x) { return x - INFINITY; };
  check_derivatives(
      [&](const Array& x) { return logaddexp(x, logsumexp(stack({never(x), never(x)}))); }, 0,
      {1, 0});
  check_derivatives([&](const Array& x) { return logaddexp(x, logaddexp(never(x), never(x))); }, 0,
                    {1, 0});
  check_derivatives([&](const Array& x) { return log_softmax(stack({x, 0, never(x)}))[0]; }, 0,
                    {0.5, -0.25});
}

TEST_CASE("samples are differentiable in their bounds") {
  const Array key = random::key(3);
  const auto u = random::uniform(key, {}, f64).item<double>();
  check_derivatives([&](const Array& high) { return random::uniform(key, {}, f64, 0, high); }, 2,
                    {u, 0});
  const auto sample = [&](const Array& low) {
    return random::truncated_normal(key, low, INFINITY, {}, f64);
  };
  // From cdf(sample) = cdf(low) + u * (1 - cdf(low)).
  const auto y = sample(0.5).item<double>();
  check_derivatives(sample, 0.5, {(1 - u) * std::exp((y * y - 0.25) / 2)});
}

}  // namespace
}  // namespace weft::test
