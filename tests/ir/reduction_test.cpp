#include <weft/autodiff.h>
#include <weft/function.h>
#include <weft/jit.h>
#include <weft/ops.h>

#include <cmath>

#include "ir/src/trace/trace.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft::test {
namespace {

constexpr float kInf = INFINITY;

Array sample(const Shape& shape, int seed = 0) { return random_array({f64, shape}, seed); }

/// A matrix product that uses no dot.
Array summed_products(const Array& a, const Array& b) {
  return sum(expand_dims(a, -1) * expand_dims(b, -3), -2);
}

TEST_CASE("reductions take all axes, some or none") {
  const Array x = array({1, 2, 3, 4, 5, 6}, {2, 3});
  CHECK(close({sum(x), prod(x), max(x), min(x, {1, 0})}, {21, 720, 6, 1}));
  CHECK(close(sum(x, 0), array({5, 7, 9})));
  CHECK(close(max(x, -1, true), array({3, 6}, {2, 1})));
  CHECK(close(sum(x, std::vector<int>{}), x));
  CHECK(close({sum(x > 2), any(x > 5), all(x > 1), allclose(x, x + 1e-6)}, {4, true, false, true}));
  CHECK(close({mean(x), var(x), var(x, {}, false, 1), stddev(x), norm(x)},
              {3.5, 35.0 / 12, 3.5, std::sqrt(35.0 / 12), std::sqrt(91.0)}));
  CHECK(close(var(complex(array({1, -1}), array({2, -2}))), 5.0));
}

TEST_CASE("an empty reduction gives the identity") {
  const Array x = zeros({0});
  CHECK(close({sum(x), prod(x), any(x), all(x), logsumexp(x), mean(x)},
              {0.0, 1.0, false, true, -kInf, NAN}));
  CHECK(close(max(zeros({0, 2}), 1), x));
}

TEST_CASE("half types accumulate in f32") {
  const Array x = ones({1000}, bf16);
  const Array thousand = full({}, 1000, bf16);
  CHECK(close({sum(x), cumsum(x)[-1], matmul(x, x)}, {thousand, thousand, thousand}, 0));
  CHECK(close(mean(full({100}, 60000, f16)), full({}, 60000, f16), 0));
}

TEST_CASE("argmax takes the first NaN, or else the first tie") {
  const Array x = array({1.0F, 5.0F, 5.0F, kInf, NAN, NAN}, {2, 3});
  CHECK(close(argmax(x, 1), array({1, 1})));
  CHECK(close(argmin(x, 1, true), array({0, 1}, {2, 1})));
  CHECK(close(argmax(x), 4));
  CHECK(close(argmax(full({3}, -kInf)), 0));
}

TEST_CASE("running sums and products") {
  const Array x = array({1, 2, 3, 4}, {2, 2});
  CHECK(close(cumsum(x), array({1, 3, 6, 10})));
  CHECK(close(cumprod(x, 1), array({1, 2, 3, 12}, {2, 2})));
  CHECK(close(cumsum(x > 1, 0), array({0, 1, 1, 2}, {2, 2})));
}

TEST_CASE("softmax and logsumexp do not overflow") {
  const Array x = sample({3, 4});
  const Array total = sum(exp(x), 0);
  CHECK(close(softmax(x + 1000, 0), exp(x) / total, 1e-12));
  CHECK(close(log_softmax(x + 1000, 0), x - log(total), 1e-12));
  CHECK(close(logsumexp(x + 1000, 0), log(total) + 1000, 1e-12));
  CHECK(close(logsumexp(array({-kInf, -kInf, kInf, 0.0F}, {2, 2}), 1), array({-kInf, kInf})));
}

TEST_CASE("Attention over a long sequence, and its gradient, follow the formula") {
  // Two whole blocks of queries and a part of one; the keys are shared by the batch.
  const std::vector<Array> x =
      random_arrays({{f64, {2, 530, 2, 3}}, {f64, {300, 2, 3}}, {f64, {300, 2, 4}}}, 1);
  const auto blocked = [](const std::vector<Array>& in) {
    return sum(sin(attention(in[0], in[1], in[2], true)));
  };
  const auto plain = [](const std::vector<Array>& in) {
    const Array scores = einsum("bthd,shd->bhts", in[0], in[1]) / std::sqrt(3.0);
    const Array weights = softmax(where(tril(ones({530, 300}, boolean)), scores, -INFINITY));
    return sum(sin(einsum("bhts,shd->bthd", weights, in[2])));
  };
  const auto [got, got_slopes] = jit(value_and_grad(blocked))(x);
  const auto [want, want_slopes] = jit(value_and_grad(plain))(x);
  CHECK(close(got, want, 1e-10));
  CHECK(close(got_slopes, want_slopes, 1e-10));
}

TEST_CASE("layer_norm and attention follow their formulas") {
  const Array x = sample({3, 4});
  CHECK(close(layer_norm(x, x[0], 2, 0.1),
              (x - mean(x, -1, true)) / sqrt(var(x, -1, true) + 0.1) * x[0] + 2));
  const Array q = sample({3, 2, 4}, 1);
  const Array k = sample({3, 2, 4}, 2);
  const Array v = sample({3, 2, 5}, 3);
  for (const bool causal : {false, true}) {
    for (int t = 0; t < 3; ++t) {
      const Slice seen{0, causal ? t + 1 : 3};
      const Array weights = softmax(sum(q[t] * k[seen], -1, true) / 2, 0);
      CHECK(close(attention(q, k, v, causal)[t], sum(weights * v[seen], 0)));
    }
  }
}

TEST_CASE("matmul broadcasts batches and takes vectors") {
  for (const Shape& left : {Shape{2, 3}, {4, 2, 3}, {5, 1, 2, 3}}) {
    for (const Shape& right : {Shape{3, 6}, {4, 3, 6}, {1, 3, 6}}) {
      const Array a = sample(left, 1);
      const Array b = sample(right, 2);
      const Array v = sample({3}, 3);
      CHECK(close(matmul(a, b), summed_products(a, b)));
      CHECK(close(matmul(a, v), sum(a * v, -1)));
      CHECK(close(matmul(v, b), sum(v[{Slice{}, newaxis}] * b, -2)));
    }
  }
}

TEST_CASE("the other products agree with sums of products") {
  const Array a = sample({2, 3}, 1);
  const Array b = sample({3, 2}, 2);
  CHECK(close(dot(a, b), summed_products(a, b)));
  CHECK(close(tensordot(a, a), sum(a * a)));
  CHECK(close(tensordot(a, b, {0}, {-1}), summed_products(transpose(a), transpose(b))));
  CHECK(close(outer(a[0], b[0]), a[{0, Slice{}, newaxis}] * b[0]));
  CHECK(close(vdot(complex(0, 2), complex(0, 3)), complex(6, 0)));
}

TEST_CASE("einsum takes NumPy's notation") {
  const Array a = sample({2, 3}, 1);
  const Array b = sample({4, 3, 3}, 2);
  const Array eyes = b * eye(3);
  CHECK(close(einsum("ji", a), transpose(a)));
  CHECK(close(einsum("ij->", a), sum(a)));
  CHECK(close(einsum("...ii->...i", b), sum(eyes, -1)));
  CHECK(close(einsum("bii", b), sum(eyes, {1, 2})));
  CHECK(close(einsum("ij, ...jk -> ...ik", a, b), summed_products(a, b)));
  CHECK(close(einsum("ij,ij->i", a, a[Slice{0, 1}]), sum(a * a[0], 1)));
  CHECK(close(einsum("ij,jk,k,->i", {a, b[0], a[0], 2}),
              2 * sum(summed_products(a, b[0]) * a[0], 1)));
}

TEST_CASE("einsum contracts in an order that keeps intermediates small") {
  const auto chain = [](const Array& u, const Array& m) { return einsum("i,j,jk->ik", u, u, m); };
  const Function function = trace(chain, zeros({100}), zeros({100, 2}));
  for (const Type& type : ir::Traced::of(function).graph->types) CHECK(type.size() <= 200);
}

}  // namespace
}  // namespace weft::test
