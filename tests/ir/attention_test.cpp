#include <weft/testing.h>
#include <weft/weft.h>

#include <cmath>
#include <tuple>
#include <vector>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/cuda.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

/// With every head repeated, and all the scores in memory. Operands are q, k, v and the bias.
Array by_formula(const Arrays& in, const Array& sees) {
  const auto repeated = [&](const Array& x) {
    return repeat(x, in[0].shape(-2) / x.shape(-2), -2);
  };
  const Array scores = 0.3 * einsum("...thd,...shd->...hts", in[0], repeated(in[1])) + in[3];
  const Array weights = where(sees, exp(scores), 0);
  const Array totals = sum(weights, -1, true);
  return einsum("...hts,...shd->...thd", weights / where(totals == 0, 1, totals), repeated(in[2]));
}

Flat with_gradients(const std::function<Array(const Arrays&)>& f) {
  return [f](const Arrays& in) {
    return ir::join(Arrays{f(in)}, grad([&](const Arrays& x) { return sum(sin(f(x))); })(in));
  };
}

void check_options(std::int64_t queries, std::int64_t keys, std::optional<int> offset) {
  CAPTURE(queries, keys, offset.value_or(0));
  const Arrays in = to_device(random_arrays({{f64, {2, queries, 4, 3}},
                                             {f64, {keys, 2, 3}},
                                             {f64, {2, keys, 2, 5}},
                                             {f64, {4, 1, keys}}},
                                            1),
                              default_device());
  const Array some = random::bernoulli(random::key(2), 0.5, {2, 1, queries, keys});
  const Array mask = set_at(some, {0, 0, -1}, false);
  const Array sees = mask && arange(keys) <= expand_dims(arange(queries), 1) + offset.value_or(0);
  const auto f = [&](const Arrays& x) {
    AttentionOptions options{.causal = true, .mask = mask, .bias = x[3], .scale = 0.3};
    if (offset) options.offset = *offset;
    return attention(x[0], x[1], x[2], options);
  };
  const auto want = [&](const Arrays& x) { return by_formula(x, sees); };
  CHECK(close(jit(with_gradients(f))(in), jit(with_gradients(want))(in), 1e-11));
}

TEST_CASE("attention takes a mask, a bias, a scale, grouped heads and an offset") {
  check_options(1, 9, 4);
  check_options(5, 7, -2);
  check_options(530, 300, {});
  check_options(515, 600, 85);
}

TEST_CASE("attention's options work on a GPU", "[cuda]") {
  const DeviceScope scope(cuda_device());
  check_options(5, 7, 1);
}

TEST_CASE("decoding with a cache equals causal attention, whatever the rest of the cache holds") {
  const Arrays in = random_arrays({{f32, {6, 4, 8}}, {f32, {6, 2, 8}}, {f32, {6, 2, 8}}}, 1);
  const auto decoded = [](const Arrays& x) {
    const auto step = [&](const Array& t) {
      const auto cached = [&](const Array& all) {
        return where((arange(6) <= t).reshape({6, 1, 1}), all, NAN);
      };
      return attention(x[0][t][newaxis], cached(x[1]), cached(x[2]),
                       {.causal = true, .offset = t})[0];
    };
    return vmap(step)(arange(6));
  };
  const auto whole = [](const Arrays& x) { return attention(x[0], x[1], x[2], true); };
  CHECK(close(jit(with_gradients(decoded))(in), with_gradients(whole)(in)));
}

TEST_CASE("a NaN in one packed document reaches no other, behind a mask or an infinite bias") {
  const Array one = ones({2, 1, 1});
  const Array key = array({1.0F, NAN}, {2, 1, 1});
  const Array own = eye(2, boolean);
  for (const auto& options : std::vector<AttentionOptions>{{.mask = own}, {.bias = log(eye(2))}}) {
    const auto total = [&](const Array& value) { return sum(attention(one, key, value, options)); };
    CHECK(close(attention(one, key, one, options), key));
    CHECK(close(grad(total)(one), key));
  }
  CHECK(close(attention(ones({2, 1, 0}), ones({2, 1, 0}), one), one));
}

TEST_CASE("attention with options passes the testing kit") {
  const Flat f = [](const Arrays& x) {
    return Arrays{attention(x[0], x[1], x[1], {.mask = array({true, false, true}), .bias = x[2]})};
  };
  const std::tuple at{random_arrays({{f64, {2, 4, 2}}, {f64, {3, 2, 2}}, {f64, {2, 3}}}, 1)};
  CHECK(testing::check_grads(f, at));
  CHECK(testing::check_vmap(f, at));
  CHECK(testing::check_backends(f, at));
}

TEST_CASE("attention's memory is linear in the length with a padding mask and grouped heads") {
  const auto scratch = [](std::int64_t n) {
    const auto loss = [&](const Array& q, const Array& kv, const Array& is_token) {
      return sum(attention(q, kv, kv, {.mask = is_token}));
    };
    return jit(grad<0, 1>(loss))
        .compile(zeros({n, 4, 16}), zeros({n, 2, 16}), zeros({n}, boolean))
        .scratch_bytes();
  };
  CHECK(scratch(32768) <= 5 * scratch(8192));
}

TEST_CASE("attention says what is wrong with an option") {
  const Array x = zeros({5, 4, 2});
  CHECK_THROWS_WITH(attention(x, zeros({5, 3, 2}), zeros({5, 3, 2})), WEFT_CONTAINS("divides"));
  CHECK_THROWS_WITH(attention(x, x, x, {.offset = 1}), WEFT_CONTAINS("causal"));
  CHECK_THROWS_WITH(attention(x, x, x, {.causal = true, .offset = 0.5}), WEFT_CONTAINS("integer"));
  CHECK_THROWS_WITH(attention(x, x, x, {.mask = zeros({5, 5})}), WEFT_CONTAINS("as the bias"));
  CHECK_THROWS_WITH(attention(x, x, x, {.bias = zeros({5}, boolean)}), WEFT_CONTAINS("a mask"));
  CHECK_THROWS_WITH(attention(x, x, x, {.bias = zeros({5, 4})}), WEFT_CONTAINS("[4,5,5]"));
}

}  // namespace
}  // namespace weft::test
