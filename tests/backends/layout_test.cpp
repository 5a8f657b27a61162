// Programs whose speed comes from how they lie in memory, at sizes where that takes effect.
#include <weft/weft.h>

#include "runtime/src/settings/settings.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

using backends::IsaLimit;

/// Compares with the interpreter, for each width of vector.
void check(const Flat& f, const std::vector<Type>& types, double tolerance = 1e-5) {
  const Arrays in = random_arrays(types, 1);
  const Arrays want = jit(f, {.backend = Backend::kInterpreter})(in);
  for (const IsaLimit isa : {IsaLimit::kNone, IsaLimit::kAvx2, IsaLimit::kSse2}) {
    const runtime::OptionsScope scope({.isa = isa, .threads = 2, .check_bounds = true});
    CHECK(close(jit(f)(in), want, tolerance));
  }
}

Array diffuse(const Array& u) {
  const Array padded = pad(u, {{1, 1}, {0, 0}}, 0.5);
  return 0.2 * (padded[Slice{2, {}}] + padded[Slice{0, -2}] + roll(u, 1, 1) + roll(u, -3, 1) + u);
}

Array diffuse_often(const Array& u) {
  const auto step = [](const Array& now, None) { return std::pair{diffuse(now), none}; };
  return scan(step, u, none, {.length = 6}).first;
}

TEST_CASE("a stencil's steps copy nothing") {
  CHECK_THAT(jit(diffuse_often).compile(zeros({100, 100})).plan(),
             WEFT_CONTAINS(" 0 arrays copied in loops"));
}

TEST_CASE("work after a pad or a roll is right in pieces, and so is its gradient") {
  const auto loss = [](const Array& u) {
    const auto step = [](const Array& now, const Array& rate) {
      return std::pair{diffuse(now * now) * rate, now[3]};
    };
    const auto [last, rows] = scan(step, u / 2, u[0][Slice{0, 5}] / 2, {.reverse = true});
    return sum(last) + sum(rows * rows);
  };
  check([&](const Arrays& in) { return Arrays{diffuse_often(in[0]), grad(loss)(in[0])}; },
        {{f64, {65, 70}}});
}

TEST_CASE("elementwise work goes before a gather that repeats its operand") {
  const Flat messages = [](const Arrays& in) {
    const Array sent = take(in[0], in[1], 0);
    return Arrays{2 - tanh(sent) * sent, sent * take(in[0], in[1] + 1, 0)};
  };
  const std::vector<Type> types = {{f32, {3, 20}}, {i32, {300}}};
  check(messages, types);
  CHECK_THAT(jit(messages).compile(random_arrays(types, 1)).plan(), WEFT_CONTAINS("f32[60] tanh"));
}

TEST_CASE("transposes are right for every remainder of a tile") {
  const DType dtype = GENERATE(f32, f64, u8);
  check(
      [](const Arrays& in) {
        return ir::each(in, [](const Array& x) { return transpose(x) + 1; });
      },
      {{dtype, {37, 2}},
       {dtype, {37, 3}},
       {dtype, {45, 4}},
       {dtype, {19, 9}},
       {dtype, {35, 43}},
       {dtype, {3, 20, 6}}});
}

TEST_CASE("running sums along rows are right") {
  check([](const Arrays& in) { return Arrays{cumsum(in[0], 1), cumsum(in[1], 1)}; },
        {{f32, {35, 300}}, {i32, {16, 17}}});
}

TEST_CASE("batches of small products are right") {
  const std::int64_t n = GENERATE(2, 3, 7, 9);
  const auto sandwich = [](const Array& a, const Array& p) {
    return matmul(matmul(a, p), transpose(a));
  };
  check([&](const Arrays& in) { return Arrays{vmap(sandwich)(in[0], in[1])}; },
        {{f64, {21, n, n}}, {f64, {21, n, n}}});
}

TEST_CASE("bf16 products are right however their factors lie") {
  const auto products = [](const Arrays& in) {
    const Array odd = in[1][{Slice{1, 41}, Slice{1, 35}}];
    return Arrays{matmul(in[0], in[1][Slice{0, 40}]), matmul(in[0] * 2, odd),
                  matmul(in[0], transpose(in[0])), matmul(odd, transpose(odd)),
                  matmul(transpose(odd), odd)};
  };
  check(products, {{bf16, {19, 40}}, {bf16, {42, 70}}}, 1e-2);
}

}  // namespace
}  // namespace weft::test
