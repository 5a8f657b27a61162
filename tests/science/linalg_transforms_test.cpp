#include <weft/testing.h>
#include <weft/weft.h>

#include <cmath>
#include <map>
#include <string>
#include <tuple>

#include "ir/src/core/graph.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

using namespace linalg;
using OfMatrix = std::function<Arrays(const Array&)>;

Array adjoint(const Array& a) { return conj(matrix_transpose(a)); }
Array gram(const Array& a) { return matmul(a, adjoint(a)); }

Array spread_out(const Shape& shape, DType dtype) {
  return random_array({dtype, shape}, 7, -0.3, 0.3) +
         flip(eye(shape[0], shape[1], 0, dtype), 0) * (2 + arange(shape[1]));
}

const std::map<std::string, OfMatrix>& of_any_matrix() {
  static const std::map<std::string, OfMatrix> ops = {
      {"lu", [](const Array& a) { return tree::leaves(std::pair{lu(a).lower, lu(a).upper}); }},
      {"qr", [](const Array& a) { return Arrays{qr(a).q, qr(a).r}; }},
      {"svd", [](const Array& a) { return Arrays{svd(a).u, svd(a).s, svd(a).vh}; }},
      {"lstsq", [](const Array& a) { return Arrays{lstsq(a, sin(sum(a, 1))), pinv(a)}; }}};
  return ops;
}

const std::map<std::string, OfMatrix>& of_square_matrix() {
  static const std::map<std::string, OfMatrix> ops = {
      {"cholesky", [](const Array& a) { return Arrays{cho_solve(cholesky(gram(a)), a)}; }},
      {"solve", [](const Array& a) { return Arrays{solve(a, sin(a[0])), inv(a)}; }},
      {"det",
       [](const Array& a) { return Arrays{det(a / 4), slogdet(a).sign, slogdet(a).logabsdet}; }},
      {"eigh", [](const Array& a) { return Arrays{eigvalsh(gram(a)), eigh(gram(a)).vectors}; }},
      {"expm", [](const Array& a) { return Arrays{expm(a / 3), matrix_power(a / 3, 3)}; }},
      {"norms", [](const Array& a) { return Arrays{matrix_norm(a), vector_norm(a, 3)}; }}};
  return ops;
}

TEST_CASE("linear algebra has derivatives of the second order, real and complex") {
  const DType dtype = GENERATE(f64, c128);
  for (const auto& ops : {of_any_matrix(), of_square_matrix()}) {
    for (const auto& [name, f] : ops) {
      CAPTURE(name, dtype);
      CHECK(testing::check_grads(f, std::tuple{spread_out({3, 3}, dtype)}));
    }
  }
}

TEST_CASE("linear algebra has derivatives for oblong matrices, and in blocks") {
  for (const auto& [name, f] : of_any_matrix()) {
    CAPTURE(name);
    CHECK(testing::check_grads(f, std::tuple{spread_out({4, 2}, c128)}, {.order = 1}));
    CHECK(testing::check_grads(f, std::tuple{spread_out({9, 11}, f64)}, {.order = 1}));
  }
  for (const auto& [name, f] : of_square_matrix()) {
    CAPTURE(name);
    CHECK(testing::check_grads(f, std::tuple{spread_out({10, 10}, f64)}, {.order = 1}));
  }
}

TEST_CASE("linear algebra under vmap equals the loop, and compiled equals interpreted") {
  const std::int64_t n = GENERATE(3, 9);
  for (const auto& ops : {of_any_matrix(), of_square_matrix()}) {
    for (const auto& [name, f] : ops) {
      CAPTURE(name, n);
      CHECK(testing::check_vmap(f, std::tuple{spread_out({n, n}, f64)}));
      CHECK(testing::check_backends(f, std::tuple{spread_out({n, n}, f64)}));
    }
  }
}

TEST_CASE("a solve under vmap may share its matrix or its right-hand side") {
  const auto f = [](const Array& a, const Array& b) { return sum(square(solve(a, b))); };
  CHECK(testing::check_vmap(grad<0, 1>(f), std::tuple{spread_out({2, 2}, f64), ones({2}, f64)}));
}

TEST_CASE("derivatives are right at repeated values, and at a singular matrix") {
  const Array identity = eye(3, f64);
  const auto log_det = [](const Array& a) { return sum(log(eigvalsh(a))); };
  CHECK(close(grad(log_det)(2 * identity), identity / 2, 1e-14));
  const auto nuclear = [](const Array& a) { return sum(svdvals(a)); };
  CHECK(close(grad(nuclear)(2 * identity), identity, 1e-14));

  const auto rotation = [](const Array& a) { return matmul(svd(a).u, svd(a).vh); };
  CHECK(testing::check_grads(rotation, std::tuple{identity}, {.order = 1}));
  const auto onto_plane = [](const Array& a) {
    return gram(eigh(a).vectors[{Slice{}, Slice{0, 2}}]);
  };
  CHECK(testing::check_grads(onto_plane, std::tuple{diag(array({1.0, 1.0, 3.0}))}, {.order = 1}));

  const auto determinant = [](const Array& a) { return det(a); };
  CHECK(close(grad(determinant)(array({{1.0, 2.0}, {2.0, 4.0}})), array({{4.0, -2.0}, {-2.0, 1.0}}),
              1e-14));
}

TEST_CASE("the determinant's Hessian is right however nearly singular the matrix is") {
  const auto by_cofactors = [](const Array& a) { return sum(a[0] * cross(a[1], a[2])); };
  const auto determinant = [](const Array& a) { return det(a); };
  const auto got = jit(hessian(determinant));
  const Array counting = arange(1, 10, 1, f64).reshape({3, 3});
  for (const Array& a : {counting, counting / 10, counting + 1e-9 * eye(3, f64), 0 * counting + 1,
                         0 * counting, eye(3, f64)}) {
    CHECK(close(got(a), hessian(by_cofactors)(a), 1e-13));
  }
  const Array skewed = complex(counting, 0.5 * counting) + eye(3, f64) / 100;
  CHECK(testing::check_grads(determinant, std::tuple{skewed}));
  CHECK(testing::check_grads(determinant, std::tuple{eye(3, f64)}, {.order = 3}));
}

TEST_CASE("a gradient factorises no more often than the function does") {
  const auto f = [](const Array& a) { return sum(solve(a, a[0])); };
  const auto factorisations = [](const auto& g) {
    const Flat flat = [&](const Arrays& in) { return Arrays{g(in[0])}; };
    return find_all(*graph_of(flat, {eye(7)}), ir::ScalarOp::kAbs).size();
  };
  CHECK(factorisations(f) > 0);
  CHECK(factorisations(grad(f)) == factorisations(f));
}

TEST_CASE("the gradient of a large factorisation keeps nothing larger than a few matrices") {
  constexpr std::int64_t kSide = 1000;
  for (const auto& ops : {of_any_matrix(), of_square_matrix()}) {
    for (const auto& [name, f] : ops) {
      CAPTURE(name);
      const Flat slope = [&op = f](const Arrays& in) {
        return Arrays{grad([&](const Array& a) { return sum(op(a)[0]); })(in[0])};
      };
      CHECK(largest_value(*graph_of(slope, {zeros({kSide, kSide})})) <= 2 * kSide * kSide);
    }
  }
}

}  // namespace
}  // namespace weft::test
