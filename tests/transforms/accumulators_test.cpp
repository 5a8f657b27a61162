// Sums that the library makes neither stall in a half type nor drift in f32; see Note
// [Accumulators]. Each expected value is a closed form.
#include <weft/weft.h>

#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "tests/support/catch.h"
#include "tests/support/engines.h"

namespace weft {
namespace {

using test::Arrays;
using test::Engine;
using Unary = std::function<Array(const Array&)>;
using Values = std::vector<double>;

/// The gradient of the sum of `f`.
Array slope(const Unary& f, const Array& x) {
  return grad([&](const Array& v) { return sum(f(v).astype(f32)); })(x);
}

double rounded(double x, DType dtype) { return full({}, x, dtype).item<double>(); }

Array ys_of(const Unary& step, const Array& xs, const ScanOptions& options = {}) {
  const auto body = [&](None, const Array& x) { return std::pair{none, step(x)}; };
  return scan(body, none, xs, options).second;
}

/// sum(w * xs), written in each way that makes the library add up the gradient of `w`.
std::vector<std::function<Array(const Array&, const Array&)>> weighted_sums() {
  const auto times = [](const Array& w) {
    return [=](const Array& x) { return (w * x).astype(f32); };
  };
  const auto trips = [=](const Array& w, const Array& xs, const Array& count) {
    const auto add = [&](const Array& i, const Array& total) { return total + times(w)(xs[i]); };
    return fori_loop(0, count, add, zeros({}));
  };
  return {
      [=](const Array& w, const Array& xs) { return ys_of(times(w), xs); },
      [=](const Array& w, const Array& xs) { return ys_of(remat(times(w)), xs); },
      [=](const Array& w, const Array& xs) {
        return ys_of(times(w), xs, {.checkpoint = Checkpoint::automatic()});
      },
      [=](const Array& w, const Array& xs) {
        return ys_of([&](const Array& row) { return ys_of(times(w), row); }, xs.reshape({100, -1}));
      },
      [=](const Array& w, const Array& xs) {
        const auto step = [&](const Array& x) {
          return cond(x > 0, times(w), [](const Array&) { return zeros({}); }, x);
        };
        return ys_of(step, xs);
      },
      [=](const Array& w, const Array& xs) { return trips(w, xs, sum(xs > 0)); },
      [=](const Array& w, const Array& xs) {
        const auto lane = [&](const Array& row) { return trips(w, row, sum(row > 0)); };
        return vmap(lane)(xs.reshape({2, -1}));
      },
      [=](const Array& w, const Array& xs) { return vmap(times(w), {.chunk_size = 2})(xs); },
      [=](const Array& w, const Array& xs) {
        const Array table = broadcast_to(w, {3});
        return ys_of([&](const Array& x) { return table[(x > 0).astype(i32)] * x; }, xs);
      },
      // Here it is the cotangent of a carry.
      [=](const Array& w, const Array& xs) {
        const auto step = [](const Array& c, const Array& x) {
          return std::pair{c + 0 * x, c * x};
        };
        return scan(step, w, xs).second;
      },
  };
}

TEST_CASE("a weight's gradient over many steps is rounded once", "[cuda]") {
  const Engine engine = GENERATE(Engine::kInterpreter, Engine::kJit, Engine::kCuda);
  const auto [dtype, steps] = GENERATE(table<DType, int>({{bf16, 300}, {f32, 2100}}));
  CAPTURE(engine, dtype);
  const auto slopes = [](const Arrays& in) {
    return ir::each(weighted_sums(), [&](const auto& f) {
      return slope([&](const Array& w) { return f(w, in[1]); }, in[0]);
    });
  };
  const double want = rounded(steps * rounded(0.1, dtype), dtype);
  CHECK(test::run_on(engine, slopes, {ones({}, dtype), full({steps}, 0.1, dtype)}) ==
        Values(weighted_sums().size(), want));
}

TEST_CASE("the derivative of a half-precision product is not rounded on the way", "[cuda]") {
  const Engine engine = GENERATE(Engine::kInterpreter, Engine::kJit, Engine::kCuda);
  const auto slopes = [](const Arrays& in) {
    const Unary of_master = [&](const Array& w) { return matmul(in[0], w.astype(f16)); };
    const Unary faint = [&](const Array& w) { return matmul(in[0], w).astype(f32) * 0x1p-26; };
    const Array u = in[0][{Slice{0, 300}, 0}] * 300;
    const auto product = [](const Array& a, const Array& b) { return dot(a, b); };
    return Arrays{slope(of_master, ones({1})), slope(faint, ones({1}, f16)),
                  jvp(product, std::tuple{u, u}, std::tuple{u / 300, u / -300}).second};
  };
  CHECK(test::run_on(engine, slopes, {ones({1 << 17, 1}, f16)}) == Values{0x1p17, 0x1p-9, 0});
}

TEST_CASE("the gradient of a matrix does not drift when its products are batched over time") {
  const auto f = [](const Array& w, const Array& xs) {
    return slope(
        [&](const Array& m) { return ys_of([&](const Array& x) { return matmul(x, m); }, xs); }, w);
  };
  const DType dtype = GENERATE(bf16, f32);
  const Array got = jit(f)(ones({32, 32}, dtype), full({200'000, 32}, 0.1, dtype));
  CHECK(got[{3, 5}].item<double>() ==
        Approx(rounded(2e5 * rounded(0.1, dtype), dtype)).epsilon(1e-5));
}

TEST_CASE("work that leaves a loop does not narrow the sum behind it") {
  // The sum is beyond f16, though each term and the gradient are not.
  const auto f = [](const Array& master, const Array& xs) {
    const auto scaled = [&](const Array& w) {
      return ys_of([&](const Array& x) { return w.astype(f16) * 0x1p-4 * x; }, xs);
    };
    return slope(scaled, master);
  };
  CHECK(jit(f)(ones({}), ones({100'001}, f16)).item<double>() == 100'001 / 16.0);
}

TEST_CASE("a value that is used many times in straight code gets all of its gradient") {
  const auto f = [](const Array& w) {
    Array total = zeros({}, bf16);
    for (int i = 0; i < 300; ++i) total = total + w;
    return total;
  };
  CHECK(slope(f, ones({}, bf16)).item<double>() == 300);
}

TEST_CASE("a scatter's sums are rounded once, however large its operand", "[cuda]") {
  const Engine engine = GENERATE(from_range(test::engines()));
  const auto [dtype, terms] = GENERATE(table<DType, int>({{bf16, 600}, {f32, 3000}}));
  CAPTURE(engine, dtype);
  const auto f = [](const Arrays& in) {
    const auto added = [&](std::int64_t rows) {
      return add_at(ones({rows, 2}, in[0].dtype()), {in[1]}, in[0])[Slice{6, 8}];
    };
    return Arrays{added(10), added(60'000)};
  };
  const double want = rounded(1 + terms * rounded(0.1, dtype), dtype);
  CHECK(test::run_on(engine, f, {full({terms, 2}, 0.1, dtype), full({terms}, 7)}) ==
        Values{1, 1, want, want, 1, 1, want, want});
}

TEST_CASE("the gradients of lookups and windows do not stall", "[cuda]") {
  const Engine engine = GENERATE(Engine::kJit, Engine::kCuda);
  const auto f = [](const Arrays& in) {
    const auto filtered = [](const Array& x) { return conv1d(x, ones({512, 1, 1}, bf16)); };
    return Arrays{slope([&](const Array& table) { return table[in[1]]; }, in[0])[{7, 0}],
                  slope(filtered, in[0].reshape({-1, 1})[Slice{0, 1200}])[600]};
  };
  CHECK(test::run_on(engine, f, {zeros({50'000, 4}, bf16), full({2048}, 7)}) == Values{2048, 512});
}

TEST_CASE("einsum's intermediates may be beyond the operands' dtype") {
  const Array large = full({2}, 256, f16);
  CHECK(einsum("i,i,i->", large, large, full({2}, 0x1p-10, f16)).item<double>() == 128);
  CHECK(einsum("i,j->", full({1000}, 256, f16), full({1}, 0x1p-10, f16)).item<double>() == 250);
}

using Pair = std::pair<Array, Array>;

/// h[t] = a[t] * h[t - 1] + b[t], at the last step.
Array recurrence(const Array& a, const Array& b) {
  const auto compose = [](const Pair& first, const Pair& second) {
    return Pair{second.first * first.first, second.first * first.second + second.second};
  };
  return associative_scan(compose, Pair{a, b}).second;
}

TEST_CASE("a running combination and its gradient neither stall nor drift", "[cuda]") {
  const Engine engine = GENERATE(Engine::kInterpreter, Engine::kJit, Engine::kCuda);
  const auto [dtype, length] = GENERATE(table<DType, int>({{bf16, 600}, {f32, 5000}}));
  CAPTURE(engine, dtype);
  const auto f = [](const Arrays& in) {
    const auto weighted = [&](const Array& b) { return recurrence(in[0], b) * in[1]; };
    const auto log_sum = [](const Array& x, const Array& y) { return logaddexp(x, y); };
    return Arrays{recurrence(in[0], in[1])[-1], slope(weighted, in[1])[0],
                  associative_scan(log_sum, in[0])[-1]};
  };
  const Values got = test::run_on(engine, f, {ones({length}, dtype), full({length}, 0.1, dtype)});
  const double total = rounded(length * rounded(0.1, dtype), dtype);
  CHECK(got[0] == Approx(total).epsilon(2e-6));
  CHECK(got[1] == Approx(total).epsilon(2e-6));
  CHECK(got[2] == Approx(rounded(1 + std::log(length), dtype)).epsilon(2e-6));
}

}  // namespace
}  // namespace weft
