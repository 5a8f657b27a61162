// Programs with which ranks would wait for each other for ever.
#include <weft/mpi.h>
#include <weft/weft.h>

#include <functional>

#include "tests/support/catch.h"

namespace weft {
namespace {

using Unary = std::function<Array(const Array&)>;

Array total(const Array& x) { return psum(x, "i"); }
Array same(const Array& x) { return x; }
Unary ranked(const Unary& f) { return on_ranks(f, mpi::world(), "i"); }

TEST_CASE("a collective that only some ranks could reach is refused while tracing") {
  using Pair = std::pair<Array, Array>;
  const std::vector<Unary> divided = {
      [](const Array& x) { return cond(x > 0, total, same, x); },
      [](const Array& x) { return cond(axis_index("i") == 0, total, total, x); },
      [](const Array& x) { return cond(ppermute(total(x), "i", {}) > 0, jit(total), same, x); },
      [](const Array& x) { return while_loop([](const Array& h) { return h < 9; }, total, x); },
      [](const Array& x) {
        return while_loop([](const Array& h) { return total(h) < h; }, same, x);
      },
      // They agree in the first two steps.
      [](const Array& x) {
        const auto step = [&](const Array& /*i*/, const Pair& s) {
          return Pair{cond(s.first > 0, total, same, s.second), x};
        };
        return fori_loop(0, 3, step, Pair{zeros({}), zeros({})}).first;
      }};
  for (const Unary& f : divided)
    CHECK_THROWS_WITH(trace(ranked(f), zeros({})),
                      WEFT_CONTAINS("only some ranks of \"i\"") && WEFT_CONTAINS("refusals.cpp"));
  const auto around = [](const Array& x) { return cond(x > 0, ranked(total), same, x); };
  CHECK_THROWS_WITH(jit(around).compile(zeros({})), WEFT_CONTAINS("only some ranks"));
}

TEST_CASE("ranks that agree may branch and loop, and those that do not may still meet afterwards") {
  const int size = mpi::world().size();
  const Array own = full({}, 1.0 + mpi::world().rank());
  const auto below = [](const Array& h) { return h < 5; };
  const auto next = [](const Array& h) { return h + 1; };
  CHECK(ranked([](const Array& x) { return cond(pmax(x > 0, "i"), total, same, 0 * x + 1); })(own)
            .item<int>() == size);
  CHECK(
      ranked([&](const Array& x) { return total(while_loop(below, next, x)); })(own).item<int>() ==
      5 * size);
  const auto some_below = [&](const Array& h) { return pmax(below(h), "i"); };
  CHECK(ranked([&](const Array& x) { return while_loop(some_below, next, x) - x; })(own)
            .item<int>() == 4);
}

TEST_CASE("ranks that trace different programs are told so, and can go on") {
  const Ranks ranks = mpi::world();
  if (ranks.size() == 1) return;
  const int own = ranks.rank() == 1 ? 3 : 2;
  const auto differently = WEFT_CONTAINS("traced different programs");
  CHECK_THROWS_WITH(ranked(total)(ones({own})), differently);
  CHECK_THROWS_WITH(ranked([&](const Array& x) { return total(own * x); })(ones({2})), differently);
  CHECK(ranked(total)(ones({})).item<int>() == ranks.size());
}

TEST_CASE("a program on ranks cannot be stored or exported") {
  CHECK_THROWS_WITH(to_text(trace(ranked(total), ones({}))), WEFT_CONTAINS("across ranks"));
  CHECK_THROWS_WITH(BoundProgram::scratch_bytes(jit(ranked(total)).compile(ones({}))),
                    WEFT_CONTAINS("across ranks"));
}

}  // namespace
}  // namespace weft
