#include <weft/control.h>
#include <weft/jit.h>
#include <weft/ops.h>

#include <functional>

#include "ir/src/array/value.h"
#include "runtime/src/caches/code_cache.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft {
namespace {

using test::close;
using test::random_array;

/// How many programs `work` compiles from empty caches. It must give what the interpreter gives.
std::int64_t compilations(const std::function<Array()>& work) {
  clear_caches();
  const std::int64_t before = runtime::compile_count();
  const auto run_on = [&](Backend backend) {
    const BackendScope scope(backend);
    return work();
  };
  const Array interpreted = run_on(Backend::kInterpreter);
  CHECK(runtime::compile_count() == before);
  CHECK(close(run_on(Backend::kCompiled), interpreted, 1e-4));
  return runtime::compile_count() - before;
}

Array floats(const Shape& shape) { return random_array({f32, shape}, 1); }

TEST_CASE("tiny exact ops outside jit compile nothing") {
  const Array x = floats({2, 2});
  CHECK(compilations([&] { return sum(matmul(x, transpose(x)) * 2 - sqrt(abs(x)), 0); }) == 0);
}

TEST_CASE("moving elements outside jit compiles nothing") {
  const Array x = floats({1000, 10});
  CHECK(compilations([&] { return scatter_set(x, 3, take(x, 9, 0)); }) == 0);
  CHECK(compilations([&] {
          return concatenate({transpose(x), flip(transpose(x), 1)}, 1)[Slice{2, 7}];
        }) == 0);
}

TEST_CASE("an op outside jit does not compile for a new shape") {
  const Array x = floats({9000});
  const auto some_ops = [&](std::int64_t n) {
    const Array part = x[Slice{0, n}];
    const Array matrix = reshape(x[Slice{0, n / 30 * 30}], {-1, 30});
    return sum(part * 2) + max(cumsum(sort(part))) + argmax(part) +
           mean(matmul(transpose(matrix), matrix)) + sum(scatter_add(part, zeros({n}, i32), part));
  };
  for (const std::int64_t n : {7000, 7700, 8100, 9000}) some_ops(n);
  const std::int64_t before = runtime::compile_count();
  for (std::int64_t n = 7001; n < 9000; n += 37) some_ops(n);
  CHECK(runtime::compile_count() - before <= 2);
}

TEST_CASE("blocks give the interpreter's results at every size around theirs") {
  const DType dtype = GENERATE(f32, bf16, i8, c128);
  const double tolerance = dtype == bf16 ? 1e-2 : 1e-4;
  const auto agrees = [&](const std::function<Array()>& work) {
    const Array got = work();
    const BackendScope scope(Backend::kInterpreter);
    return close(got, work(), tolerance);
  };
  for (const Shape& shape :
       std::vector<Shape>{{1, 9, 1}, {3, 65, 5}, {70, 3, 17}, {2, 1100, 1}, {1, 20, 130}}) {
    INFO(dtype << " " << shape[0] << " " << shape[1] << " " << shape[2]);
    const Array x = random_array({dtype, shape}, 1);
    CHECK(agrees([&] { return x * x - x; }));
    CHECK(agrees([&] { return sum(x, 1); }));
    CHECK(agrees([&] { return dtype == c128 ? sum(x, {0, 2}) : max(x, {0, 2}); }));
    CHECK(agrees([&] { return cumsum(x, 1); }));
    CHECK(agrees([&] { return einsum("bki,bkj->bij", x, x); }));
  }
}

TEST_CASE("a reshape shares its memory, and outlives a donation of its source") {
  Array x = floats({100, 100});
  const std::vector<float> before = x.to_vector<float>();
  const Array flat = reshape(reshape(x, {50, 200}), {-1});
  CHECK(ir::data_of(flat) == ir::data_of(x));
  x = jit([](const Array& y) { return y + 1; }, {.donate = {0}})(x);
  CHECK(flat.to_vector<float>() == before);
}

TEST_CASE("a loop outside jit is compiled at most twice for a number that changes") {
  const Array x = floats({4});
  const auto sweep = [&] {
    Array total = zeros({4});
    for (int i = 0; i < 10; ++i) {
      const auto step = [&](const Array& at, const Array& y) {
        return cond(at < i, [&] { return softplus(y) * (0.1 * i); }, [&] { return y - 0.5; });
      };
      total = total + fori_loop(0, 12, step, x);
    }
    return total;
  };
  CHECK(compilations(sweep) == 2);
}

TEST_CASE("a small inexact op compiles once for all shapes") {
  const auto all_shapes = [] {
    return concatenate({ravel(sin(floats({}))), sin(floats({0})), ravel(sin(floats({3, 67})))});
  };
  CHECK(compilations(all_shapes) == 1);
}

TEST_CASE("an inexact op has the same bits with and without jit") {
  const BackendScope scope(Backend::kCompiled);
  const auto f = [](const Array& x) { return tanh(exp(x)); };
  for (const std::int64_t size : {1, 131, 5000}) {
    CHECK(close(f(floats({size})), jit(f)(floats({size})), 0));
  }
}

TEST_CASE("a call or branch outside jit is compiled whole only if it loops or is large") {
  const auto cube = [](const Array& x) { return x * x * x + x; };
  const auto loop = [&](const Array& x) {
    return fori_loop(0, 2, [&](const Array&, const Array& y) { return cube(y); }, -x);
  };
  const Array small = floats({4});
  const Array large = floats({10000});
  CHECK(compilations([&] { return trace(cube, small)(small)[0]; }) == 0);
  CHECK(compilations([&] { return cond(true, cube, cube, small); }) == 0);
  CHECK(compilations([&] { return trace(cube, large)(large)[0]; }) == 1);
  CHECK(compilations([&] { return trace(loop, small)(small)[0]; }) == 1);
  CHECK(compilations([&] { return cond(false, loop, cube, small); }) == 1);
}

}  // namespace
}  // namespace weft
