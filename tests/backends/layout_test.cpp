// Programs whose speed comes from how they lie in memory, at sizes where that takes effect.
#include <weft/weft.h>

#include <cstdint>
#include <sstream>
#include <string>

#include "ir/src/trace/build.h"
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

TEST_CASE("tiles that come from memory fetch the next one ahead, and those in cache do not") {
  const auto f = jit([](const Array& x) { return softmax(x); });
  CHECK_THAT(f.compile(zeros({2000, 700})).llvm_ir(), WEFT_CONTAINS("llvm.prefetch"));
  CHECK_THAT(f.compile(zeros({200, 700})).llvm_ir(), !WEFT_CONTAINS("llvm.prefetch"));
}

TEST_CASE("a tile's counters carry into their high words") {
  const Flat f = [](const Arrays& in) {
    const Array counters = broadcast_to(in[0], {4096}) + ir::iota(u64, 4096);
    return Arrays{ir::map(ir::ScalarOp::kThreefry, {ir::filled(counters.type(), 7), counters})};
  };
  const std::uint64_t start = GENERATE((std::uint64_t{5} << 32) - 1001, ~std::uint64_t{0} - 70);
  const Arrays in = {full({}, start, u64)};
  CHECK(close(jit(f)(in), jit(f, {.backend = Backend::kInterpreter})(in), 0));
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

TEST_CASE("the parts of a stack are one kernel, unless one reads another's elements") {
  const auto turn = [](const Array& x, const Array& y) {
    return stack({x + y, x - y, x * y, (x + y) * (x - y)}, 1);
  };
  CHECK_THAT(jit(turn).compile(zeros({64}), zeros({64})).plan(), WEFT_CONTAINS("1 kernel"));
  const std::int64_t shift = GENERATE(1, 7, 8, 9);
  check(
      [=](const Arrays& in) {
        const Array first = set_at(in[0] * 2, {Slice{}, Slice{0, 8}}, in[1]);
        const Slice later{shift, shift + 8};
        const Array second = set_at(first, {Slice{}, later}, first[{Slice{}, later}] + in[1]);
        const Array both = concatenate({sin(in[1]), cos(in[1])}, 1);
        return Arrays{second, both[{Slice{}, Slice{shift - 1, shift + 7}}] * in[1]};
      },
      {{f32, {5, 17}}, {f32, {5, 8}}});
}

TEST_CASE("stacks that follow each other over a large batch stay in cache") {
  const Flat f = [](const Arrays& in) { return Arrays{abs(fft::fft(in[0]))}; };
  const Array frames = zeros({2000, 256});
  const runtime::OptionsScope scope({.threads = 2});
  CHECK(jit(f).compile(Arrays{frames}).scratch_bytes() < frames.type().bytes());
  check(f, {{f32, {601, 128}}}, 1e-4);
}

Array costly(const Array& x) { return sin(exp(x)) * log1p(x * x); }

TEST_CASE("a side of a where that no lane of a vector takes is skipped, and no result changes") {
  const double limit = GENERATE(-3.0, 0.0, 1.9, 3.0);
  const Flat f = [=](const Arrays& in) {
    const Array& x = in[0];
    const Array is_past = x > limit;
    const Array shared = costly(x);
    const Array once = where(is_past, shared + 1, x);
    const Array twice = where(is_past, costly(once) + shared, once);
    const Array by_row = where(in[1] > limit, costly(x + in[1]) + costly(in[1]), cos(costly(-x)));
    const Array gathered = where(is_past, ravel(x)[(20 * costly(x / 2)).astype(i32)], 0);
    return Arrays{twice, by_row, gathered, sum(where(is_past, costly(2 * x), 1), 1),
                  where(is_past, where(x > 1.95, costly(x / 3), costly(x / 4)), 2)};
  };
  check(f, {{f64, {9, 37}}, {f64, {9, 1}}}, 1e-12);

  const auto branches = [](const auto& g) {
    const std::string code = jit(g).compile(zeros({64})).llvm_ir();
    std::istringstream words(code);
    int count = 0;
    for (std::string word; words >> word;) count += word == "br" ? 1 : 0;
    return count;
  };
  const auto heavy = [](const Array& x) { return exp(x) * log(x) + tanh(x); };
  CHECK(branches([&](const Array& x) { return where(x > limit, heavy(x), x); }) > branches(heavy));
}

TEST_CASE("the compiler is told that a product's careful loop is rare") {
  const auto pullback = [](const Array& a, const Array& ct) {
    return vjp([&](const Array& x) { return matmul(a, x); }, ct).second(ct);
  };
  const runtime::OptionsScope scope({.isa = IsaLimit::kAvx2, .threads = 1});
  std::istringstream code(jit(pullback).compile(zeros({48, 48}), zeros({48, 48})).llvm_ir());
  int odds = 0;
  for (std::string line; std::getline(code, line);) {
    if (line.find("branch_weights") == std::string::npos) continue;
    CHECK_THAT(line, WEFT_CONTAINS("i32 1,") || WEFT_CONTAINS("i32 1}"));
    ++odds;
  }
  CHECK(odds > 0);
}

}  // namespace
}  // namespace weft::test
