#include <weft/autodiff.h>
#include <weft/files.h>
#include <weft/jit.h>
#include <weft/ops.h>
#include <weft/testing.h>

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/cuda.h"
#include "tests/support/files.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

/// One of the cases that make_convolution_cases.py stores.
struct StoredCase {
  const NamedArrays& arrays;
  std::string prefix;

  const Array& operator[](const std::string& name) const { return arrays.at(prefix + name); }

  PerAxis per_axis(const std::string& name) const {
    PerAxis result;
    result.list = (*this)[name].to_vector<std::int64_t>();
    return result;
  }

  /// The named array for `x`, and then the one for the kernel if there is one.
  Arrays operands(const std::string& tag) const {
    if (!prefix.starts_with("conv")) return {(*this)[tag + "x"]};
    return {(*this)[tag + "x"], (*this)[tag + "kernel"]};
  }

  Flat function() const {
    const Shape widths = per_axis("padding").list;
    const Padding padding = widths.size() == 1 ? Padding(widths[0]) : Padding{widths[0], widths[1]};
    const ConvOptions conv{per_axis("stride"), padding, per_axis("dilation"),
                           (*this)["groups"].item<std::int64_t>()};
    return [op = prefix, conv, window = per_axis("window")](const Arrays& in) -> Arrays {
      if (op.starts_with("conv1d")) return {conv1d(in[0], in[1], conv)};
      if (op.starts_with("conv2d")) return {conv2d(in[0], in[1], conv)};
      const auto pool = op.starts_with("max_pool1d")   ? max_pool1d
                        : op.starts_with("max_pool2d") ? max_pool2d
                        : op.starts_with("avg_pool1d") ? avg_pool1d
                                                       : avg_pool2d;
      return {pool(in[0], window, {conv.stride, conv.padding})};
    };
  }
};

/// The result, and then the pullback of the last argument to each of the others.
Flat with_pullback(const Flat& f) {
  return [f](const Arrays& in) {
    const auto [y, pullback] = vjp(f, ir::sublist(in, 0, in.size() - 1));
    return ir::join(y, pullback(Arrays{in.back()}));
  };
}

/// Every option at once, and then both kinds of pooling.
Arrays small_network(const Arrays& in) {
  const Array y = conv2d(in[0], in[1], {{2, 1}, {{1, 2}, {0, 1}}, {1, 2}, 2});
  return {avg_pool1d(max_pool2d(y, 2, {1, Padding::same()}), 2)};
}

Arrays small_operands() { return random_arrays({{f32, {5, 6, 4}}, {f32, {3, 2, 2, 6}}}, 3); }

TEST_CASE("convolution and pooling give PyTorch's values and gradients") {
  const NamedArrays arrays = load_npz(fixture("convolution.npz"));
  int cases = 0;
  for (const auto& [name, y] : arrays) {
    if (!name.ends_with(".y")) continue;
    CAPTURE(name);
    const StoredCase stored{arrays, name.substr(0, name.size() - 1)};
    const Arrays in = ir::join(stored.operands(""), Arrays{stored["dy"]});
    for (const Backend backend : {Backend::kInterpreter, Backend::kCompiled}) {
      CHECK(close(jit(with_pullback(stored.function()), {.backend = backend})(in),
                  ir::join(Arrays{y}, stored.operands("d")), 1e-12));
    }
    ++cases;
  }
  CHECK(cases == 20);
}

TEST_CASE("convolution and pooling pass the testing kit") {
  const Flat f = small_network;
  CHECK(testing::check_grads(f, std::tuple{small_operands()}));
  CHECK(testing::check_vmap(f, std::tuple{small_operands()}));
  CHECK(testing::check_backends(f, std::tuple{small_operands()}));
}

TEST_CASE("convolution and pooling have the same gradients on a GPU", "[cuda]") {
  const Flat f = with_pullback([](const Arrays& in) {
    return Arrays{max_pool2d(conv2d(in[0], in[1], {.padding = 1}), 3, {2, 1})};
  });
  const Arrays in =
      random_arrays({{f32, {2, 8, 6, 4}}, {f32, {3, 3, 4, 8}}, {f32, {2, 4, 3, 8}}}, 5);
  const Arrays want = jit(f)(in);
  const DeviceScope scope(cuda_device());
  CHECK(close(jit(f)(in), want));
}

TEST_CASE("padding may differ on the two sides, or keep the length") {
  const Array x = arange(1, 6).reshape({5, 1});
  const Array kernel = array({100, 10, 1}, {3, 1, 1});
  CHECK(close(ravel(conv1d(x, kernel, {.padding = {{2, 0}}})), array({1, 12, 123, 234, 345})));
  CHECK(close(ravel(conv1d(x, kernel, {2, Padding::same()})), array({12, 234, 450})));
  CHECK(close(ravel(conv1d(x[Slice{0, 4}], kernel, {2, Padding::same()})), array({123, 340})));
  CHECK(close(ravel(max_pool1d(-x, 2, {.padding = Padding::same()})), array({-1, -3, -5})));
}

TEST_CASE("convolution takes empty arrays, any batch axes, and half types") {
  const Flat f = [](const Arrays& in) { return Arrays{conv1d(in[0], in[1], {.padding = 1})}; };
  CHECK(close(jit(f)(Arrays{ones({0, 4, 2}), ones({3, 2, 5})}), {zeros({0, 4, 5})}));
  CHECK(close(jit(f)(Arrays{ones({2, 3, 4, 0}), ones({3, 0, 5})}), {zeros({2, 3, 4, 5})}));
  CHECK(close(jit(f)(Arrays{ones({0, 2}), ones({2, 2, 1})}), {zeros({1, 1})}));
  // A sum in bf16 would stall at 256.
  CHECK(close(conv1d(ones({513, 1}, bf16), ones({512, 1, 1}, bf16)), full({2, 1}, 512, bf16)));
}

TEST_CASE("neither a convolution's program nor its memory grows with the kernel") {
  const Flat f = [](const Arrays& in) { return Arrays{conv1d(in[0], in[1], {.stride = 2})}; };
  const auto operands = [](std::int64_t taps) {
    return Arrays{zeros({4096 + taps, 4}), zeros({taps, 4, 16})};
  };
  CHECK(graph_of(f, operands(512))->equations.size() == graph_of(f, operands(4))->equations.size());
  const auto scratch = [&](std::int64_t taps) {
    return jit(f).compile(operands(taps)).scratch_bytes();
  };
  CHECK(scratch(4096) < 2 * scratch(512));  // a copy of the windows would take eight times as much
}

TEST_CASE("convolution and pooling say what does not fit") {
  const Array x = ones({8, 8, 4});
  const Array kernel = ones({3, 3, 4, 6});
  CHECK_THROWS_WITH(conv2d(x, ones({6, 4, 3, 3})),
                    WEFT_CONTAINS("conv2d: the kernel f32[6,4,3,3] does not suit the input"));
  CHECK_THROWS_WITH(conv2d(x[0], kernel), WEFT_CONTAINS("[..., height, width, channels]"));
  CHECK_THROWS_WITH(conv2d(x, kernel, {.groups = 3}), WEFT_CONTAINS("do not split into 3 groups"));
  CHECK_THROWS_WITH(conv2d(x, ones({3, 3, 1, 6}), {.groups = 4}), WEFT_CONTAINS("the 6 outputs"));
  CHECK_THROWS_WITH(conv2d(x, kernel, {.groups = 0}), WEFT_CONTAINS("at least one group"));
  CHECK_THROWS_WITH(conv2d(x, kernel, {.stride = 0}), WEFT_CONTAINS("the stride [0] must be"));
  CHECK_THROWS_WITH(conv2d(x, kernel, {.stride = {1, 1, 1}}), WEFT_CONTAINS("has 3 entries"));
  CHECK_THROWS_WITH(conv2d(x, kernel, {.padding = -1}), WEFT_CONTAINS("the padding [-1,-1]"));
  CHECK_THROWS_WITH(conv2d(x, kernel, {.dilation = 4}), WEFT_CONTAINS("spans 9 elements"));
  CHECK_THROWS_WITH(max_pool2d(x, 2, {.padding = 2}), WEFT_CONTAINS("wholly in the padding"));
}

}  // namespace
}  // namespace weft::test
