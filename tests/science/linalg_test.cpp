#include <weft/weft.h>

#include <cmath>
#include <limits>
#include <map>
#include <string>

#include "tests/science/stored.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/cuda.h"
#include "tests/support/files.h"

namespace weft::test {
namespace {

using namespace linalg;

Array adjoint(const Array& a) { return conj(matrix_transpose(a)); }
double largest(const Array& x) { return max(abs(x)).item<double>(); }

double epsilon_of(DType dtype) {
  return dtype == f32 || dtype == c64 ? 0x1p-23 : std::numeric_limits<double>::epsilon();
}

Array well_conditioned(std::int64_t n, DType dtype) {
  return random_array({dtype, {n, n}}, n, -1, 1) / std::sqrt(static_cast<double>(n)) +
         3 * roll(eye(n, dtype), 1, 0);
}

TEST_CASE("linear algebra gives mpmath's values on hard inputs") {
  const std::map<std::string, std::function<Array(const Arrays&)>> ops = {
      {"solve", [](const Arrays& x) { return solve(x[0], x[1]); }},
      {"lstsq", [](const Arrays& x) { return lstsq(x[0], x[1]); }},
      {"det", [](const Arrays& x) { return det(x[0]); }},
      {"logabsdet", [](const Arrays& x) { return slogdet(x[0]).logabsdet; }},
      {"inv", [](const Arrays& x) { return inv(x[0]); }},
      {"pinv", [](const Arrays& x) { return pinv(x[0]); }},
      {"cholesky", [](const Arrays& x) { return cholesky(x[0]); }},
      {"eigvalsh", [](const Arrays& x) { return eigvalsh(x[0]); }},
      {"svdvals", [](const Arrays& x) { return svdvals(x[0]); }},
      {"expm", [](const Arrays& x) { return expm(x[0]); }}};
  const NamedArrays arrays = load_npz(fixture("matrices.npz"));
  const std::vector<Stored> cases = stored_cases(arrays);
  CHECK(cases.size() == 104);
  for (const Stored& stored : cases) {
    CAPTURE(stored.name);
    const Array got = ops.at(stored.op)(stored.operands).reshape(stored.want.shape());
    const auto condition = arrays.at(stored.name + "condition").item<double>();
    const auto n = static_cast<double>(stored.operands[0].shape(0));
    CHECK(largest(got - stored.want) <= 4 * n * condition * epsilon_of(f64) * largest(stored.want));
  }
}

/// Each is zero if the factors of `a` are what they should be.
Arrays residuals(const Array& a) {
  const auto gap_to_unitary = [](const Array& q) {
    return matmul(adjoint(q), q) - eye(q.shape(1), q.dtype());
  };
  const Lu triangles = lu(a);
  const auto [q, r] = qr(a);
  const auto [u, s, vh] = svd(a);
  return {matmul(triangles.lower, triangles.upper) - a[triangles.permutation],
          relu(abs(triangles.lower) - 1.5),
          matmul(q, triu(r)) - a,
          gap_to_unitary(q),
          matmul(u * s, vh) - a,
          gap_to_unitary(u),
          gap_to_unitary(adjoint(vh)),
          relu(diff(concatenate({s, zeros({1}, s.dtype())})))};
}

Arrays square_residuals(const Array& a) {
  const Array b = cos(a[{Slice{}, 0}]);
  const Array positive = matmul(a, adjoint(a)) / 8;
  const Array l = cholesky(positive);
  const auto [w, v] = eigh(positive);
  return {matmul(a, solve(a, b)) - b,
          matmul(l, adjoint(tril(l))) - positive,
          matmul(positive, cho_solve(l, b)) - b,
          matmul(v * w, adjoint(v)) - positive,
          matmul(adjoint(v), v) - eye(a.shape(0), a.dtype()),
          slogdet(l).logabsdet - sum(log(w)) / 2};
}

void check_zero(const Arrays& gaps, std::int64_t n) {
  for (std::size_t i = 0; i < gaps.size(); ++i) {
    CAPTURE(i, gaps[i].type());
    double worst = 0;
    for (const Array& part : {real(gaps[i]), imag(gaps[i])}) {
      for (const double x : part.to_vector<double>())
        worst = std::fabs(x) <= worst ? worst : std::fabs(x);
    }
    CHECK(worst <= 16 * static_cast<double>(n) * epsilon_of(gaps[i].dtype()));
  }
}

TEST_CASE("factors multiply back at every size from 1 to 70") {
  const std::int64_t n = GENERATE(range(1, 71));
  const DType dtype = n % 9 == 3 ? c128 : n % 9 == 8 ? c64 : n % 2 == 0 ? f64 : f32;
  CAPTURE(n);
  const auto all = [](const Array& a) { return ir::join(residuals(a), square_residuals(a)); };
  check_zero(jit(all)(well_conditioned(n, dtype)), n);
}

TEST_CASE("oblong and rank-deficient matrices have factors too") {
  const Shape shape = GENERATE(Shape{1, 4}, Shape{5, 2}, Shape{7, 19}, Shape{41, 18});
  CAPTURE(shape);
  const Array a = random_array({f64, shape}, 1, -1, 1);
  const auto f = jit(residuals);
  for (const Array& matrix : {a, zeros_like(a), ones_like(a), a * (arange(shape[1]) % 2)}) {
    check_zero(f(matrix), shape[0] + shape[1]);
  }
  const Svd whole = svd(a, /*full=*/true);
  const Array q = qr(a, /*full=*/true).q;
  for (const Array& square : {whole.u, whole.vh, q}) {
    CHECK(close(matmul(square, adjoint(square)), eye(square.shape(1), f64), 1e-13));
  }
}

TEST_CASE("QR and the SVD are right when what is left of a column is subnormal") {
  check_zero(jit(residuals)(ones({130, 16})), 130);
  check_zero(residuals(array({{1e-44F, 1.0F}, {1e-44F, 2.0F}})), 2);
  const Array q = qr(ones({130, 130}, c64)).q;
  CHECK(close(matmul(adjoint(q), q), eye(130, c64), 2e-5));
}

TEST_CASE("expm keeps a slow mode beside a fast one") {
  CHECK(
      close(expm(array({{-1e6F, 0.0F}, {0.0F, -0.01F}}))[{1, 1}], full({}, std::exp(-0.01)), 1e-6));
  const Array chain = expm(array({{-1e8F, 1e8F}, {0.0F, -1.0F}}));
  CHECK(close(chain, array({{0.0F, 1.0F}, {0.0F, 1.0F}}) * std::exp(-1), 1e-5));
}

TEST_CASE("factorisations and their gradients are right where they skip blocks of zeros") {
  constexpr std::int64_t kSide = 521;
  const Array a = well_conditioned(kSide, f64);
  const auto gaps = [](const Array& m) {
    const Array positive = matmul(m, adjoint(m)) / 8;
    const Array l = cholesky(positive);
    const Array tall = m[{Slice{}, Slice{0, kSide - 10}}];
    const auto [q, r] = qr(tall, /*full=*/true);
    const Array weights = m + adjoint(m);
    const auto rebuilt = [](const Array& p) { return matmul(cholesky(p), adjoint(cholesky(p))); };
    return Arrays{matmul(l, adjoint(l)) - positive,
                  matmul(m, solve(m, m[0])) - m[0],
                  matmul(q, r) - tall,
                  matmul(adjoint(q), q) - eye(kSide, f64),
                  vjp(rebuilt, positive).second(weights) - weights,
                  jvp(rebuilt, positive, weights).second - weights};
  };
  check_zero(jit(gaps)(a), kSide);
}

TEST_CASE("factorisations work on a GPU", "[cuda]") {
  const std::int64_t n = GENERATE(3, 18);
  const Array a = well_conditioned(n, f64);
  const DeviceScope scope(cuda_device());
  check_zero(ir::join(jit(residuals)(a), jit(square_residuals)(a)), n);
}

TEST_CASE("empty matrices and empty batches have empty results") {
  const Array none = zeros({0, 0}, f64);
  for (const Array& got : {cholesky(none), inv(none), expm(none), pinv(none), qr(none).q,
                           eigh(none).vectors, svd(none).u, lu(none).upper}) {
    CHECK(close(got, none));
  }
  CHECK(det(none).item<double>() == 1);
  CHECK(slogdet(none).logabsdet.item<double>() == 0);
  CHECK(matrix_rank(zeros({3, 0})).item<int>() == 0);
  CHECK(close(lstsq(zeros({0, 2}), zeros({0})), zeros({2})));
  CHECK(close(svd(zeros({2, 0}), /*full=*/true).u, eye(2)));
  CHECK(close(solve(zeros({0, 3, 3}), zeros({3})), zeros({0, 3})));
}

TEST_CASE("leading axes broadcast, and integers and half types become floats") {
  const Array a = array({{2, 1}, {1, 3}});
  const Array many = stack({a, 2 * a}).reshape({2, 1, 2, 2});
  const Array sides = arange(6).reshape({3, 2, 1});
  CHECK(close(matmul(many, solve(many, sides)), broadcast_to(sides, {2, 3, 2, 1}).astype(f32)));
  CHECK(close(det(a.astype(bf16)), full({}, 5, bf16)));
  CHECK(close(lu_solve(lu(many), array({3, 4})), array({1.0F, 1.0F, 0.5F, 0.5F}, {2, 1, 2})));
}

TEST_CASE("a triangular solve reads one triangle, in any of its forms") {
  const std::int64_t n = GENERATE(3, 11);
  const bool lower = GENERATE(true, false);
  const bool unit = GENERATE(true, false);
  const Array a = random_array({c128, {n, n}}, 1, -1, 1) / n + eye(n, f64) * 2;
  const Array read = lower ? tril(ones({n, n}, boolean)) : triu(ones({n, n}, boolean));
  const Array meant = where(eye(n, boolean) && unit, 1, where(read, a, 0));
  const Array given = where(read && !(eye(n, boolean) && unit), a, NAN);
  const Array b = random_array({c128, {n, 2}}, 2);
  CHECK(close(matmul(meant, solve_triangular(given, b, {lower, false, unit})), b, 1e-13));
  CHECK(close(matmul(adjoint(meant), solve_triangular(given, b, {lower, true, unit})), b, 1e-13));
}

TEST_CASE("a singular or indefinite matrix spoils its own lane alone, and checked names it") {
  const std::int64_t n = GENERATE(2, 12);
  const Array good = eye(n, f64) + 0.1;
  const Array batch = stack({good, set_at(good, {n - 1}, 0), good});
  const Array b = ones({n}, f64);
  const std::map<std::string, std::function<Array(const Array&)>> ops = {
      {"cholesky", [](const Array& a) { return diagonal(cholesky(a)); }},
      {"solve", [&](const Array& a) { return solve(a, b); }},
      {"solve_triangular", [&](const Array& a) { return solve_triangular(a, b); }}};
  for (const auto& [name, f] : ops) {
    CAPTURE(name);
    const Array got = jit(vmap(f))(batch);
    CHECK(close(got, stack({f(good), b * NAN, f(good)}), 1e-14));
    CHECK_THROWS_WITH(
        checked(vmap(f))(batch),
        WEFT_CONTAINS(name == "cholesky" ? "not positive definite" : "a singular matrix") &&
            WEFT_CONTAINS("lane 1"));
    CHECK_NOTHROW(checked(f)(good));
    const auto of_others = [&, &op = f](const Array& a) {
      return sum(vmap(op)(a)[Slice{0, 3, 2}]);
    };
    CHECK(close(jit(grad(of_others))(batch)[1], zeros_like(good), 0));
  }
  const Array unknown = set_at(batch, {1, 0, 0}, NAN);
  CHECK(close(eigvalsh(unknown), stack({eigvalsh(good), b * NAN, eigvalsh(good)}), 1e-13));
  CHECK(close(svdvals(unknown), stack({svdvals(good), b * NAN, svdvals(good)}), 1e-13));
  CHECK(det(batch[1]).item<double>() == 0);
  CHECK(matrix_rank(unknown[1]).item<int>() == -1);
  CHECK(all(isnan(diagonal(cholesky(set_at(good, {0, 0}, INFINITY))))).item<bool>());
  CHECK(slogdet(batch[1]).logabsdet.item<double>() == -INFINITY);
}

TEST_CASE("norms, powers, traces and cross products have their closed forms") {
  const Array a = array({{1.0, -2.0}, {-3.0, 4.0}});
  const auto is = [](const Array& got, double want) {
    return close(got, full({}, want, f64), 1e-14);
  };
  CHECK(is(matrix_norm(a), std::sqrt(30)));
  CHECK(is(matrix_norm(a, MatrixNorm::kNuclear), std::sqrt(34)));
  CHECK(is(matrix_norm(a, 1), 6));
  CHECK(is(matrix_norm(a, -INFINITY), 3));
  CHECK(is(matrix_norm(a, 2), std::sqrt(15 + std::sqrt(221))));
  CHECK(is(vector_norm(a * 1e300, 3) / 1e300, std::cbrt(100)));
  CHECK(is(vector_norm(a, INFINITY), 4));
  CHECK(is(vector_norm(a - 1, 0), 3));
  CHECK(is(linalg::trace(a), 5));
  CHECK(close(matrix_power(array({{1, 1}, {1, 0}}), 11), array({{144, 89}, {89, 55}})));
  CHECK(close(matrix_power(a, -2), inv(matmul(a, a)), 1e-13));
  CHECK(close(matrix_power(a, 0), eye(2, f64)));
  CHECK(close(cross(array({1, 2, 3}), array({4, 5, 6})), array({-3, 6, -3})));
  CHECK(matrix_rank(outer(arange(4), arange(5))).item<int>() == 1);
  CHECK(matrix_rank(outer(sin(arange(6)), cos(arange(6))).astype(bf16)).item<int>() == 1);
}

TEST_CASE("linear algebra says what is wrong with a shape") {
  CHECK_THROWS_WITH(cholesky(ones({3})), WEFT_CONTAINS("not a matrix"));
  CHECK_THROWS_WITH(inv(ones({2, 3})), WEFT_CONTAINS("must be equal"));
  CHECK_THROWS_WITH(solve(ones({5, 3, 3}), ones({5, 3})), WEFT_CONTAINS("use vmap"));
  CHECK_THROWS_WITH(solve(ones({5, 3, 3}), ones({4, 3, 1})), WEFT_CONTAINS("broadcast"));
  CHECK_THROWS_WITH(pinv(ones({2, 2}), -1), WEFT_CONTAINS("rtol"));
}

}  // namespace
}  // namespace weft::test
