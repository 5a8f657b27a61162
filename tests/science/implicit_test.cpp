#include <weft/testing.h>
#include <weft/weft.h>

#include <tuple>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft::test {
namespace {

/// Its loop's length depends on the data, and its steps have no use as a derivative.
Array bisect(const std::function<Array(const Array&)>& f, const Array& high) {
  using Range = std::pair<Array, Array>;
  const auto halve = [&](const Range& range) {
    const Array middle = (range.first + range.second) / 2;
    const Array is_past = f(middle) > 0;
    return Range{where(is_past, range.first, middle), where(is_past, middle, range.second)};
  };
  const auto is_wide = [](const Range& range) { return any(range.second - range.first > 1e-14); };
  return while_loop(is_wide, halve, Range{zeros_like(high), high}).first;
}

Array richardson(const std::function<Array(const Array&)>& matvec, const Array& b) {
  const auto step = [&](const Array& /*i*/, const Array& x) { return x + b - matvec(x); };
  return fori_loop(0, 60, step, b);
}

TEST_CASE("custom_root differentiates the equation, and not the solver") {
  const auto cube_root = [](const Array& c) {
    return custom_root([&](const Array& x) { return x * x * x - c; }, full_like(c, 4), bisect);
  };
  const Array c = full({}, 8, f64);
  CHECK(close(grad(cube_root)(c), full({}, 1.0 / 12, f64), 1e-12));
  CHECK(close(jit(grad(grad(cube_root)))(c), full({}, -1.0 / 144, f64), 1e-12));
  CHECK(testing::check_grads(cube_root, std::tuple{array({2.0, 5.0})}));
  CHECK(testing::check_vmap(grad(cube_root), std::tuple{c}));
}

TEST_CASE("custom_root takes a tree of unknowns") {
  using Point = std::pair<Array, Array>;
  const auto crossing = [](const Array& c) {
    const auto f = [&](const Point& x) {
      return Point{x.first - c * x.second, x.first + x.second - 1};
    };
    const auto solve = [&](const auto& /*f*/, const Point& /*guess*/) {
      return Point{stop_gradient(c / (1 + c)), stop_gradient(1 / (1 + c))};
    };
    return custom_root(f, Point{c, c}, solve);
  };
  CHECK(testing::check_grads(crossing, std::tuple{full({}, 0.5, f64)}));
}

TEST_CASE("custom_root may solve for its tangents iteratively") {
  const auto fixed_point = [](const Array& w) {
    const auto f = [&](const Array& x) { return x - tanh(matmul(w, x) + 1); };
    const auto iterate = [](const auto& g, const Array& x) { return richardson(g, 0 * x); };
    const auto tangent_solve = [](const auto& g, const Array& y) {
      return custom_linear_solve(g, y, richardson, richardson);
    };
    return custom_root(f, w[0], iterate, tangent_solve);
  };
  CHECK(testing::check_grads(fixed_point, std::tuple{random_array({f64, {3, 3}}, 1, -0.2, 0.2)}));
}

TEST_CASE("custom_linear_solve has the derivatives of the inverse, real and complex") {
  const DType dtype = GENERATE(f64, c128);
  const auto f = [](const Array& a, const Array& b) {
    return custom_linear_solve([&](const Array& x) { return x + matmul(a, x); }, b, richardson,
                               richardson);
  };
  const std::tuple at{random_array({dtype, {3, 3}}, 1, -0.1, 0.1), random_array({dtype, {3}}, 2)};
  CHECK(close(std::apply(f, at), linalg::solve(eye(3, f64) + get<0>(at), get<1>(at)), 1e-13));
  CHECK(testing::check_grads(f, at));
  CHECK(testing::check_vmap(f, at));
  CHECK(testing::check_backends(f, at));
}

TEST_CASE("a solver's result must be like its unknowns") {
  const auto same = [](const Array& x) { return x; };
  const auto halved = [](const auto& /*f*/, const Array& x) { return x[Slice{0, 1}]; };
  CHECK_THROWS_WITH(custom_root(same, ones({2}), halved), WEFT_CONTAINS("f32[1]"));
  CHECK_THROWS_WITH(custom_linear_solve(same, ones({2}), halved, halved), WEFT_CONTAINS("f32[1]"));
}

}  // namespace
}  // namespace weft::test
