// What a `where`, a mask or an idle lane discards reaches neither a result nor a gradient; see Note
// [Zero wins]. Each program must give the same with NaN there as with an ordinary number.
#include <weft/weft.h>

#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/engines.h"

namespace weft {
namespace {

using test::Arrays;
using test::Engine;
using test::random_array;
using Unary = std::function<Array(const Array&)>;

Array slope(const Unary& f, const Array& x) {
  return grad([&](const Array& v) { return sum(real(f(v))); })(x);
}

/// `f` is given `arguments`, and then the number to put in the unused places.
void check_unused(Engine engine, const test::Flat& f, const Arrays& arguments) {
  CAPTURE(engine);
  const auto with = [&](double filler) {
    return test::run_on(engine, f, ir::join(arguments, Arrays{full({}, filler, f32)}));
  };
  const Array want = array(with(0.5));
  REQUIRE(all(isfinite(want)).item<bool>());
  CHECK(test::close(array(with(NAN)), want, 1e-4));
  CHECK(test::close(array(with(INFINITY)), want, 1e-4));
}

TEST_CASE("padded rows do not reach a weight's gradient, at any size", "[cuda]") {
  const Engine engine = GENERATE(from_range(test::engines()));
  // The sizes are for a single term, a sum along vectors, edge tiles, blocks of terms, and cuBLAS.
  const Shape sizes =
      GENERATE(Shape{1, 5, 3}, Shape{37, 1, 1}, Shape{9, 19, 83}, Shape{1100, 97, 96});
  CAPTURE(sizes);
  const auto f = [](const Arrays& in) {
    const Array valid = expand_dims(arange(in[0].shape(0)) % 3 == 1, 1);
    const Array rows = where(valid, in[0], in[2]);
    return Arrays{slope([&](const Array& w) { return where(valid, matmul(rows, w), 0); }, in[1])};
  };
  check_unused(
      engine, f,
      {random_array({f32, {sizes[0], sizes[1]}}, 1), random_array({f32, {sizes[1], sizes[2]}}, 2)});
}

TEST_CASE("padded steps and complex or second derivatives are masked too", "[cuda]") {
  const auto f = [](const Arrays& in) {
    const Array valid = arange(40) % 3 == 1;
    const Array xs = where(expand_dims(valid, 1), in[0], in[2]);
    const auto recurrent = [&](const Array& w) {
      const auto step = [&](const Array& h, const std::pair<Array, Array>& x) {
        return std::pair{where(x.second, tanh(0.1 * matmul(h + x.first, w)), h), none};
      };
      return scan(step, zeros({16}), std::pair{xs, valid}).first;
    };
    const auto rotated = [&](const Array& w) {
      return where(valid, sin(0.1 * matmul(complex(xs, in[0]), w[0].astype(c64))), 0);
    };
    const auto curved = [&](const Array& w) { return square(slope(recurrent, w)); };
    return Arrays{slope(recurrent, in[1]), slope(rotated, in[1]), slope(curved, in[1])};
  };
  check_unused(GENERATE(Engine::kInterpreter, Engine::kJit, Engine::kCuda), f,
               {random_array({f32, {40, 16}}, 1), random_array({f32, {16, 16}}, 2)});
}

TEST_CASE("a pullback on a shared value counts for the lanes that reach it") {
  const auto penalised =
      custom_vjp([](const Array& w) { return w; }, [](const Array& w) { return std::pair{w, w}; },
                 [](const Array& w, const Array& ct) { return ct + 0.25 * w; });
  const auto loss = [&](const Array& w, const Array& xs) {
    const auto example = [&](const Array& x) {
      return cond(x > 0, [&] { return penalised(w) * x; }, [&] { return w; });
    };
    return sum(vmap(example)(xs));
  };
  CHECK(grad(loss)(ones({}), array({-1.0F, -2.0F})).item<float>() == 2);
  CHECK(grad(loss)(ones({}), array({3.0F, -2.0F, 4.0F})).item<float>() == 8.5);
}

TEST_CASE("an untaken branch leaks nothing through what the lanes share", "[cuda]") {
  const auto f = [](const Arrays& in) {
    const Array shared = broadcast_to(in[2], {4});
    const auto scaled =
        custom_vjp([&](const Array& w) { return w * shared; },
                   [&](const Array& w) { return std::pair{w * shared, none}; },
                   [&](None, const Array& ct) { return ct * shared / (1 + 0 * shared); });
    const auto loss = [&](const Array& w) {
      const auto example = [&](const Array& x) {
        const auto untaken = [&] { return x * (dot(shared, w) + sum(scaled(w))); };
        return sum(w * w) + cond(x > 10, untaken, [] { return zeros({}); });
      };
      return vmap(example)(in[0]);
    };
    return Arrays{slope(loss, in[1])};
  };
  check_unused(GENERATE(from_range(test::engines())), f,
               {random_array({f32, {3}}, 1), random_array({f32, {4}}, 2)});
}

TEST_CASE("a lane that is idle in an inner vmap alone leaks nothing") {
  const auto loss = [](const Array& w) {
    const auto row = [&](const Array& x) {
      const auto guarded = [&](const Array& threshold) {
        return cond(x[0] > threshold, [&] { return dot(sqrt(x), w); }, [] { return zeros({}); });
      };
      return vmap(guarded)(array({0.0F, 2.0F}));
    };
    return vmap(row)(array({1.0F, 4.0F, -1.0F, -4.0F}, {2, 2}));
  };
  CHECK(slope(loss, ones({2})).to_vector<float>() == std::vector<float>{1, 2});
}

TEST_CASE("causal attention sees nothing of later positions, nor does its gradient", "[cuda]") {
  const Engine engine = GENERATE(Engine::kJit, Engine::kCuda);
  const std::int64_t length = GENERATE(5, 300);
  const auto f = [&](const Arrays& in) {
    const Array seen = (arange(length) < length - 2).reshape({length, 1, 1});
    const auto early = [&](const Array& x) {
      const Array padded = x + where(seen, 0, in[1]);
      return attention(padded, padded, padded, /*causal=*/true)[Slice{0, -2}];
    };
    return Arrays{early(in[0]), slope(early, in[0])};
  };
  check_unused(engine, f, {random_array({f32, {length, 1, 4}}, 1)});
}

TEST_CASE("a NaN that is used still reaches the gradient", "[cuda]") {
  const auto f = [](const Arrays& in) {
    return Arrays{isnan(slope([&](const Array& w) { return matmul(in[0], w); }, ones({2})))};
  };
  CHECK(test::run_on(GENERATE(from_range(test::engines())), f,
                     {array({1.0F, NAN, 2.0F, 3.0F}, {2, 2})}) == std::vector<double>{0, 1});
}

}  // namespace
}  // namespace weft
