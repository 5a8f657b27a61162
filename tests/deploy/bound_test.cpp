#include <weft/weft.h>

#include <array>
#include <thread>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft {
namespace {

using Floats = std::vector<float>;

TEST_CASE("a Program can be called, at its own types alone", "[deploy]") {
  const Program program = jit([](const Array& x, const Array& y) {
                            return std::pair{x * y, sum(x)};
                          }).compile(ones({2}), ones({}));
  const std::vector<Array> results = program(array({1.0F, 2.0F}), 3);
  CHECK(results[0].to_vector<float>() == Floats{3, 6});
  CHECK(results[1].item<float>() == 3);
  CHECK_THROWS_WITH(program(ones({3}), 3), WEFT_CONTAINS("compiled for [f32[2],f32[]]"));
}

TEST_CASE("bound state is updated in place, whether or not it is donated", "[deploy]") {
  const std::vector<int> donate = GENERATE(std::vector<int>{}, std::vector{0});
  const auto step = [](const Array& state, const Array& x) {
    return std::pair{flip(state) + x, state[0]};
  };
  Floats state = {1, 2, 3}, x = {10}, oldest = {0};
  const BoundProgram bound(jit(step, {.donate = donate}).compile(array(state), array(x)),
                           {state, x}, {state, oldest});
  REQUIRE(bound() == 0);
  x[0] = 100;
  REQUIRE(bound() == 0);
  CHECK(state == Floats{111, 112, 113});
  CHECK(oldest[0] == 13);
}

TEST_CASE("a bound call gives the number of the assertion that failed", "[deploy]") {
  const auto root = [](const Array& x) {
    assert_that(x >= 0, "negative");
    return fori_loop(
        0, 3,
        [](const Array& /*i*/, const Array& h) {
          assert_that(h < 100, "large");
          return 2 * h;
        },
        x);
  };
  Floats x = {1}, y = {0};
  const BoundProgram bound(jit(root).compile(array(x)), {x}, {y});
  for (const auto& [value, status] : {std::pair{-1.0F, 1}, {30.0F, 2}, {3.0F, 0}}) {
    x[0] = value;
    CHECK(bound() == status);
  }
  CHECK(y[0] == 24);
  CHECK_THAT(bound.assertions().at(1), WEFT_CONTAINS("bound_test.cpp") && WEFT_CONTAINS("large"));
}

TEST_CASE(
    "a binding outlives its function and the arrays that it captured, and runs beside another",
    "[deploy]") {
  Floats x(300, 1), first(300), second(300);
  const auto bind_to = [&](Floats& y) {
    const Array w = full({300, 300}, 0.5);
    return BoundProgram(
        jit([&](const Array& a) { return matmul(matmul(w, w), a); }).compile(array(x)), {x}, {y});
  };
  const BoundProgram a = bind_to(first), b = bind_to(second);
  clear_caches();
  std::thread other([&] { std::ignore = b(); });
  CHECK(a() == 0);
  other.join();
  CHECK(first == Floats(300, 22500));
  CHECK(second == first);
}

TEST_CASE("memory that does not suit a program is refused when it is bound", "[deploy]") {
  const Program program = jit([](const Array& a) { return sort(a); }).compile(ones({500}));
  Floats x(500), y(501);
  std::vector<double> wide(500);
  const std::span room(y.data(), 500), shifted(y.data() + 1, 500);
  alignas(64) std::array<std::byte, 64> little{};
  CHECK_THROWS_WITH(BoundProgram(program, {}, {room}), WEFT_CONTAINS("but 0 were given"));
  CHECK_THROWS_WITH(BoundProgram(program, {x}, {y}), WEFT_CONTAINS("output 0 is f32[500]"));
  CHECK_THROWS_WITH(BoundProgram(program, {wide}, {room}), WEFT_CONTAINS("elements of f64"));
  CHECK_THROWS_WITH(BoundProgram(program, {shifted}, {room}), WEFT_CONTAINS("overlap"));
  CHECK_THROWS_WITH(BoundProgram(program, {x}, {room}, little),
                    WEFT_CONTAINS("the scratch must have"));
}

}  // namespace
}  // namespace weft
