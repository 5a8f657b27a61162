#include <weft/weft.h>

#include "tests/support/catch.h"

namespace weft {
namespace {

/// The identity, whose cotangent is clipped to [-1, 1].
Array clip_gradient(const Array& x) {
  return custom_vjp([](const Array& y) { return y; },
                    [](const Array& y) { return std::pair{y, none}; },
                    [](None, const Array& cotangent) { return clip(cotangent, -1, 1); })(x);
}

TEST_CASE("equal calls of a clipping pullback each clip their own cotangent") {
  const auto clipped = jit(clip_gradient);
  const auto direct = [](const Array& x) { return 5 * clip_gradient(x) + 7 * clip_gradient(x); };
  const auto called = [&](const Array& x) { return 5 * clipped(x) + 7 * clipped(x); };
  CHECK(grad(direct)(1.0).item<float>() == 2);
  CHECK(grad(called)(1.0).item<float>() == 2);
}

TEST_CASE("a clipping pullback of a loop invariant clips at every step") {
  const auto f = [](const Array& x) {
    const auto step = [&](const Array&, const Array& total) {
      return total + 5 * clip_gradient(x);
    };
    return fori_loop(0, 3, step, 0.0);
  };
  CHECK(grad(f)(1.0).item<float>() == 3);
}

}  // namespace
}  // namespace weft
