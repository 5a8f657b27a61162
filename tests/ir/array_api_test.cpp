// Expected values are NumPy's.
#include <weft/testing.h>
#include <weft/weft.h>

#include <bit>
#include <cmath>
#include <complex>
#include <tuple>
#include <vector>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

constexpr double kInf = INFINITY;
constexpr double kNan = NAN;

void check_kit(const Flat& f, const Arrays& at) {
  CHECK(testing::check_grads(f, std::tuple{at}));
  CHECK(testing::check_vmap(f, std::tuple{at}));
  CHECK(testing::check_backends(f, std::tuple{at}));
}

TEST_CASE("hypot, copysign, nextafter and signbit are the C library's") {
  const std::vector<double> values{-kInf, -1e300, -3, -0.0, 0, 5e-324, 1e-200, 4, kInf, kNan};
  const std::vector<Array> grid = meshgrid({array(values), array(values)});
  const auto each_pair = [&](double (*f)(double, double)) {
    std::vector<double> out;
    for (const double b : values) {
      for (const double a : values) out.push_back(f(a, b));
    }
    return array(out, grid[0].shape());
  };
  CHECK(close(hypot(grid[0], grid[1]), each_pair(std::hypot), 4e-16));
  CHECK(close(nextafter(grid[0], grid[1]), each_pair(std::nextafter), 0));
  CHECK(close(1 / copysign(grid[0], grid[1]), 1 / each_pair(std::copysign), 0));
  CHECK(close(signbit(array({-0.0, 0.0, -1.0})), array({true, false, true})));
  CHECK(close(nextafter(ones({}, bf16), 2), full({}, 1 + 0x1p-7, bf16), 0));
}

TEST_CASE("inverse hyperbolic functions of complex numbers are the C++ library's") {
  using Complex = std::complex<double>;
  for (const Complex z : {Complex(0.3, 0.4), {-2, 1e-3}, {-2, -5}, {1e-9, 1e-9}, {3e150, -1e150}}) {
    CAPTURE(z);
    const Array x = array({z});
    CHECK(close(asinh(x) / array({std::asinh(z)}), ones({1}, c128), 1e-14));
    CHECK(close(acosh(x) / array({std::acosh(z)}), ones({1}, c128), 1e-14));
    CHECK(close(atanh(x) / array({std::atanh(z)}), ones({1}, c128), 1e-14));
    CHECK(close(angle(x), array({std::arg(z)}), 1e-15));
  }
}

TEMPLATE_TEST_CASE("bit counts are those of <bit>", "", std::int8_t, std::uint16_t, std::int32_t,
                   std::uint64_t) {
  for (const std::int64_t value : {0, 1, -1, 12, -128, 0x7FF0}) {
    const auto bits = static_cast<std::make_unsigned_t<TestType>>(value);
    const Array x = array({static_cast<TestType>(value)});
    CHECK(popcount(x).item<int>() == std::popcount(bits));
    CHECK(countl_zero(x).item<int>() == std::countl_zero(bits));
    CHECK(countr_zero(x).item<int>() == std::countr_zero(bits));
  }
}

TEST_CASE("searching finds places, lines and members") {
  const Array sorted = array({1.0, 2.0, 2.0, 5.0, kNan});
  const Array wanted = array({0.0, 2.0, 3.0, kInf, kNan});
  CHECK(close(searchsorted(sorted, wanted), array({0, 1, 3, 4, 4})));
  CHECK(close(searchsorted(sorted, wanted, Side::kRight), array({0, 3, 3, 4, 5})));
  CHECK(close(searchsorted(zeros({0}), wanted), zeros({5}, i32)));
  CHECK(close(searchsorted(2 * arange(1000), arange(1999)), (arange(1999) + 1) >> 1));
  CHECK(close(interp(wanted, array({1, 2, 4}), array({10, 20, 0})),
              array({10.0, 20.0, 10.0, 0.0, kNan})));
  CHECK(close(interp(array({1.0, 1.5}), arange(3), array({0.0, 5.0, kInf})), array({5.0, kInf})));
  const Array ends = array({0.0F, 1.0F});
  CHECK(interp(1'700'000'030, array({1'700'000'000, 1'700'000'060}), ends).item<double>() == 0.5);
  CHECK(interp(0.0F, array({-3e38F, 3e38F}), ends).item<double>() == 0.5);
  CHECK(close(isin(wanted, sorted), array({false, true, false, false, false})));
}

TEST_CASE("running extremes, differences and counts") {
  const Array x = array({{3, 1, 4}, {0, 5, 2}});
  CHECK(close(cummax(x, 1), array({{3, 3, 4}, {0, 5, 5}})));
  CHECK(close(cummin(x), array({3, 1, 1, 0, 0, 0})));
  CHECK(close(cummax(array({1.0, kNan, 2.0})), array({1.0, kNan, kNan})));
  CHECK(close(diff(x, 2), array({5, -8}, {2, 1})));
  CHECK(close(diff(x, 3, 0), zeros({0, 3}, i32)));
  CHECK(close(count_nonzero(x, 1), array({3, 2})));
}

TEST_CASE("scatters and segments combine what lands together") {
  const Array at = array({2, 0, 2, 7});
  const Array x = array({3, 4, -5, 6});
  CHECK(close(segment_sum(x, at, 3), array({4, 0, -2})));
  CHECK(close(segment_prod(x, at, 3), array({4, 1, -15})));
  CHECK(close(segment_max(x, at, 3), array({4, INT32_MIN, 3})));
  CHECK(close(segment_min(x.astype(f64), at, 3), array({4.0, kInf, -5.0})));
  const Slice three{0, 3};
  CHECK(close(max_at(2 * ones({3}, i32), {at[three]}, x[three]), array({4, 2, 3})));
  CHECK(close(min_at(2 * ones({3}, i32), {at[three]}, x[three]), array({2, 2, -5})));
  CHECK(close(multiply_at(2 * ones({3}, i32), {at[three]}, x[three]), array({8, 2, -30})));
}

TEST_CASE("pad goes on in each of its modes, further than the array is long") {
  const auto padded = [](PadMode mode) { return pad(array({1, 2, 3}), {{4, 1}}, mode); };
  CHECK(close(padded(PadMode::kEdge), array({1, 1, 1, 1, 1, 2, 3, 3})));
  CHECK(close(padded(PadMode::kReflect), array({1, 2, 3, 2, 1, 2, 3, 2})));
  CHECK(close(padded(PadMode::kSymmetric), array({3, 3, 2, 1, 1, 2, 3, 3})));
  CHECK(close(padded(PadMode::kWrap), array({3, 1, 2, 3, 1, 2, 3, 1})));
  CHECK_THROWS_WITH(pad(zeros({0}), {{1, 1}}, PadMode::kEdge), WEFT_CONTAINS("no element"));
}

TEST_CASE("nested lists are matrices") {
  CHECK(close(array({{1, 2}, {3, 4}}), arange(1, 5).reshape({2, 2})));
  const Array t = full({}, 2, f64);
  CHECK(close(array({{t, 0}, {0.5, -t}}), array({{2, 0}, {0.5, -2}})));
  CHECK_THROWS_WITH(array({{1, 2}, {3}}), WEFT_CONTAINS("length"));
  CHECK(meshgrid({arange(2), arange(3)}, /*in_order=*/true)[1].shape() == Shape{2, 3});
}

TEST_CASE("a transposed convolution is the convolution's pullback") {
  const ConvOptions options{{2, 3, 1}, 1, {1, 2, 1}, 2};
  const Array x = random_array({f64, {2, 6, 7, 3, 4}}, 1);
  const Array kernel = random_array({f64, {3, 2, 2, 2, 6}}, 2);
  const auto [y, pullback] = vjp([&](const Array& v) { return conv3d(v, kernel, options); }, x);
  CHECK(close(conv_transpose3d(y, kernel, options, {1, 0, 0}), pullback(y), 1e-13));
  CHECK(close(conv3d(x, kernel[Slice{0, 1}], {.groups = 2}), conv2d(x, kernel[0], {.groups = 2}),
              1e-13));
  CHECK(close(ravel(conv_transpose1d(array({1, 10}, {2, 1}), array({1, 2, 3}, {3, 1, 1}), {2})),
              array({1, 2, 13, 20, 30}).astype(f32)));
}

TEST_CASE("rms_norm scales each row to a mean square of one") {
  CHECK(close(rms_norm(array({{1.0F, 7.0F}, {1e30F, 7e30F}}), array({1, 2})),
              array({{0.2F, 2.8F}, {0.2F, 2.8F}})));
}

TEST_CASE("searches, scatters, pads and running extremes pass the testing kit") {
  const Arrays at = random_arrays({{f64, {5}}, {f64, {5}}}, 1);
  const Array places = array({1, 3, 1, 0, 1});
  check_kit(
      [](const Arrays& x) {
        return Arrays{hypot(x[0], x[1]),           copysign(x[0], x[1]),
                      cummax(x[0]) * cummin(x[1]), pad(x[0], {{2, 6}}, PadMode::kReflect),
                      rms_norm(x[0], x[1]),        interp(x[0], sort(x[1]), sin(x[1]))};
      },
      at);
  check_kit(
      [&](const Arrays& x) {
        return Arrays{max_at(x[0], {places}, x[1]), multiply_at(x[0], {places}, x[1]),
                      segment_sum(x[0], places, 3)};
      },
      at);
}

}  // namespace
}  // namespace weft::test
