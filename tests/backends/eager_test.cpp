#include <weft/control.h>
#include <weft/jit.h>
#include <weft/ops.h>

#include <functional>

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

TEST_CASE("small exact ops outside jit compile nothing") {
  const Array x = floats({8, 8});
  CHECK(compilations([&] { return sum(matmul(x, transpose(x)) * 2 - sqrt(abs(x)), 0); }) == 0);
}

TEST_CASE("reading or writing a little of a large array compiles nothing") {
  const Array x = floats({1000, 10});
  CHECK(compilations([&] { return scatter_set(x, 3, x[7] + take(x, 9, 0)); }) == 0);
}

TEST_CASE("a large elementwise op compiles once for each number of elements") {
  const Array x = floats({100, 100});
  const Array flat = floats({10000});
  CHECK(compilations([&] { return ravel(x + x) + flat; }) == 1);
}

TEST_CASE("large slices at different offsets share one program") {
  const Array x = floats({1000, 50});
  const auto last_batch = [&] {
    Array batch;
    for (int start = 0; start < 900; start += 100) batch = x[Slice{start, start + 100}];
    return batch;
  };
  CHECK(compilations(last_batch) == 1);
}

TEST_CASE("a small inexact op compiles once for all shapes") {
  const auto all_shapes = [] {
    return sum(sin(floats({}))) + sum(sin(floats({0}))) + sum(sin(floats({3, 67})));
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
