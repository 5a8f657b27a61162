// Scatters of shifted products, which the CPU computes as products with sliding windows.
#include <weft/weft.h>

#include <cmath>
#include <cstdint>
#include <limits>

#include "backends/src/cpu/pipeline.h"
#include "ir/src/trace/build.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

/// Whether the CPU still scatters, once its results are seen to be the interpreter's.
bool scatters(const Flat& f, const Arrays& in) {
  CHECK(close(jit(f)(in), jit(f, {.backend = Backend::kInterpreter})(in), 1e-12));
  return !find_all(*backends::cpu::optimize(graph_of(f, in)), ir::Op::kScatter).empty();
}

/// (x, kernel) -> the gradient for x.
Flat input_gradient(const ConvOptions& options) {
  return [options](const Arrays& in) {
    const auto loss = [&](const Array& x) { return sum(sin(conv2d(x, in[1], options))); };
    return Arrays{grad(loss)(in[0])};
  };
}

TEST_CASE("The gradient for a convolution's input scatters nothing", "[passes]") {
  const std::int64_t groups = GENERATE(1, 2, 6);
  const Shape window = GENERATE(Shape{3, 3}, Shape{1, 4});
  const auto [padding, dilation] = GENERATE(std::pair{Padding::same(), 2}, std::pair{Padding(0), 1},
                                            std::pair{Padding{4, 1}, 1});
  const Arrays in =
      random_arrays({{f64, {2, 13, 17, 6}}, {f64, {window[0], window[1], 6 / groups, 12}}}, 1);
  CHECK_FALSE(
      scatters(input_gradient({.padding = padding, .dilation = dilation, .groups = groups}), in));
}

TEST_CASE("It does so for a batch of kernels too, and strides keep their scatter", "[passes]") {
  const Arrays in = random_arrays({{f64, {9, 8, 3}}, {f64, {2, 3, 3, 3, 5}}}, 2);
  for (const std::int64_t stride : {1, 2}) {
    const auto f = [&](const Arrays& all) {
      return vmap([&](const Array& kernel) {
        return input_gradient({.stride = stride, .padding = 1})({all[0], kernel});
      })(all[1]);
    };
    CHECK(scatters(f, in) == (stride > 1));
  }
}

TEST_CASE("An infinite tap reaches only the inputs that it met", "[passes]") {
  const auto loss = [](const Array& x, const Array& kernel) { return sum(conv1d(x, kernel)); };
  const Array kernel = reshape(where(arange(3) == 0, INFINITY, ones({3})), {3, 1, 1});
  const Array slope = reshape(jit(grad(loss))(ones({20, 1}), kernel), {20});
  CHECK(close(slope, where(arange(20) < 18, INFINITY, 20.0 - arange(20)), 0));
}

TEST_CASE("Shifts are clamped as the scatter clamps them, and its operand is added", "[passes]") {
  const Flat f = [](const Arrays& in) {
    const Array windows = ir::dot(in[0], in[1], {{}, {}, {1}, {1}, /*zero_wins=*/true});
    return Arrays{ir::scatter(in[2], windows, {in[3]}, {.axes = {0}, .sizes = {20}, .add = true})};
  };
  Arrays in = random_arrays({{f64, {4, 7}}, {f64, {20, 7}}, {f64, {25}}}, 3);
  using Limits = std::numeric_limits<std::int64_t>;
  const auto shift = [](std::int64_t by) { return full({}, by, i64); };
  in.push_back(stack({shift(2), shift(Limits::min()), shift(Limits::max()), shift(2)}));
  CHECK_FALSE(scatters(f, in));
}

}  // namespace
}  // namespace weft::test
