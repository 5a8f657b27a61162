// Optimisers on gradients of any size, and on parameters too coarse for one update.
#include <weft/weft.h>

#include <cmath>
#include <utility>
#include <vector>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft::test {
namespace {

using Adam = optim::Adam<Array>;
using Sgd = optim::Sgd<Array>;

double average(const Array& x) { return mean(x.astype(f64)).item<double>(); }

template <class State, class Step>
State after(int steps, const State& first, const Step& step) {
  return fori_loop(0, steps, [&](const Array&, const State& s) { return step(s); }, first);
}

TEST_CASE("Adam's steps do not depend on the scale of the gradients") {
  const auto [dtype, top] = GENERATE(std::pair{f32, 125}, std::pair{f64, 1021});
  std::vector<double> scales;
  for (int exponent = 10 - top; exponent <= top; ++exponent) {
    scales.push_back(std::ldexp(1, exponent));
  }
  const Array scale = array(scales).astype(dtype);
  const optim::AdamOptions options{.beta2 = 0.5, .epsilon = 0};
  Adam state = optim::init_adam(zeros_like(scale));
  double first = 0;
  double second = 0;
  double want = 0;
  int count = 0;
  for (const double g : {0.0, 1.0, -4.0, 0.125, 0.0, 0.0, 0.0, 2.0}) {
    state = optim::adam(state, g * scale, 1, options);
    ++count;
    first = 0.9 * first + 0.1 * g;
    second = 0.5 * second + 0.5 * g * g;
    if (second == 0) continue;
    want -= first / (1 - std::pow(0.9, count)) / std::sqrt(second / (1 - std::pow(0.5, count)));
  }
  CHECK(close(state.params, full_like(scale, want)));
}

TEST_CASE("small updates of half-precision parameters add up") {
  const DType dtype = GENERATE(f16, bf16);
  const Array w = ones({4000}, dtype);
  const Adam adam =
      after(500, optim::init_adam(w), [&](const Adam& s) { return optim::adam(s, w, 1e-4); });
  CHECK(std::abs(average(adam.params) - 0.95) < 2e-3);
  const Sgd sgd =
      after(500, optim::init_sgd(w), [&](const Sgd& s) { return optim::sgd(s, -w, 1e-4); });
  CHECK(std::abs(average(sgd.params) - 1.05) < 2e-3);
  const Adam decayed = after(500, optim::init_adam(w), [&](const Adam& s) {
    return optim::adamw(s, zeros_like(w), 1e-3, 0.1);
  });
  CHECK(std::abs(average(decayed.params) - std::pow(1 - 1e-4, 500)) < 2e-3);
}

TEST_CASE("an update that even f32 would lose moves its share of the parameters") {
  const Array w = full({1 << 16}, 1.5, f16);
  const Sgd last = after(128, optim::init_sgd(w),
                         [&](const Sgd& s) { return optim::sgd(s, ones_like(w), 0x1p-25); });
  CHECK(std::abs((1.5 - average(last.params)) / 0x1p-18 - 1) < 0.3);
}

TEST_CASE("rounding is a pure function of the state, and differs between leaves") {
  using Arrays = std::vector<Array>;
  const Arrays w(2, ones({256}, bf16));
  const auto step = [&](const optim::Sgd<Arrays>& s) { return optim::sgd(s, w, 0.002).params; };
  const Arrays moved = step(optim::init_sgd(w));
  CHECK(close(jit(step)(optim::init_sgd(w)), moved, 0));
  CHECK(any(moved[0] != moved[1]).item<bool>());
  CHECK(all(moved[0] == 1 || moved[0] == 1 - 0x1p-8).item<bool>());
}

TEST_CASE("rounding leaves alone what is not updated, and makes nothing infinite") {
  const Array w = tile(array({0.0F, 6e-8F, -0.1F, 65504.0F, INFINITY, NAN}), {50}).astype(f16);
  CHECK(close(optim::sgd(optim::init_sgd(w), zeros_like(w), 1).params, w, 0));
  const Array top = full({100}, 65504, f16);
  CHECK(close(optim::sgd(optim::init_sgd(top), -ones_like(top), 15).params, top, 0));
}

}  // namespace
}  // namespace weft::test
