// Lengths that are no multiple of a tile, where the last tile may overlap the one before.
#include <weft/weft.h>

#include <cmath>
#include <cstdint>
#include <utility>

#include "runtime/src/settings/settings.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

using backends::IsaLimit;

void check_on_each_machine(const Flat& f, const Arrays& in, double tolerance) {
  const Arrays expected = jit(f, {.backend = Backend::kInterpreter})(in);
  for (const auto& [isa, threads] :
       {std::pair{IsaLimit::kNone, 1}, {IsaLimit::kAvx2, 16}, {IsaLimit::kSse2, 3}}) {
    backends::CompileOptions options = runtime::compile_options();
    options.isa = isa;
    options.threads = threads;
    const runtime::OptionsScope scope(options);
    CAPTURE(threads);
    CHECK(close(jit(f)(in), expected, tolerance));
  }
}

TEST_CASE("A product that is added in place counts each row and column once", "[edges]") {
  const auto [rows, columns] =
      GENERATE(std::pair{197, 48}, std::pair{12, 263}, std::pair{131, 301}, std::pair{257, 1});
  const Flat f = [](const Arrays& in) {
    const auto step = [&](const Array& total, const Array& left) {
      return std::pair{tanh(total) + matmul(left, in[2]), total[0]};
    };
    return tree::leaves(scan(step, in[0], in[1]));
  };
  check_on_each_machine(
      f, random_arrays({{f64, {rows, columns}}, {f64, {3, rows, 9}}, {f64, {9, columns}}}, 1),
      1e-12);
}

TEST_CASE("An elementwise update in place is applied once to each element", "[edges]") {
  const std::int64_t length = GENERATE(509, 1021, 40'003);
  const Flat f = [](const Arrays& in) {
    const auto step = [](const Array& x, const Array& shift) {
      return std::pair{sin(x) + exp(-x * x) + shift, sum(x)};
    };
    return tree::leaves(scan(step, in[0], in[1]));
  };
  check_on_each_machine(f, random_arrays({{f64, {length}}, {f64, {3}}}, 2), 1e-10);
}

TEST_CASE("A gradient's zeros win over infinities in the rows of the last tile", "[edges]") {
  const std::int64_t rows = 197;
  Arrays in = random_arrays({{f64, {rows, 40}}, {f64, {3, 20, rows}}}, 3);
  const Array is_hidden = reshape(arange(20) == 7, {20, 1});
  in[1] = where(is_hidden && arange(rows) >= rows - 9, INFINITY, in[1]);
  const Flat f = [&](const Arrays& x) {
    const auto loss = [&](const Array& w) {
      const auto step = [&](const Array& total, const Array& batch) {
        const Array y = where(is_hidden, 0, matmul(batch, w));
        return std::pair{total + sum(square(y + total / 1e4)), total};
      };
      return scan(step, zeros({}, f64), x[1]).first;
    };
    return Arrays{grad(loss)(x[0])};
  };
  CHECK(all(isfinite(jit(f)(in)[0])).item<bool>());
  check_on_each_machine(f, in, 1e-10);
}

TEST_CASE("Equal rows have equal sums, wherever in a tile they are", "[edges]") {
  const std::int64_t terms = GENERATE(8, 16, 45, 200), columns = GENERATE(1, 2, 3, 6);
  const Flat f = [](const Arrays& in) {
    return Arrays{sum(in[0], 1), max(in[0], 1), matmul(in[0], in[1])};
  };
  const Arrays in = random_arrays({{f32, {43, terms}}, {f32, {terms, columns}}}, 4);
  check_on_each_machine(f, in, 1e-5);
  for (const Array& y : jit(f)(Arrays{tile(in[0][0], {43, 1}), in[1]}))
    CHECK(all(y == y[0]).item<bool>());
}

TEST_CASE("Hashes that are computed side by side keep their streams", "[edges]") {
  const auto [keys, draws] = GENERATE(std::pair{1, 70'001}, std::pair{4'099, 3},
                                      std::pair{2'053, 8}, std::pair{67, 1'031});
  const Flat f = [draws](const Arrays& in) {
    const auto draw = [&](const Array& key) { return random::uniform(key, {draws}); };
    return Arrays{vmap(draw)(in[0])};
  };
  check_on_each_machine(f, {random::split(random::key(5), keys)}, 0);
}

}  // namespace
}  // namespace weft::test
