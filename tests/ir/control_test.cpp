#include <weft/control.h>
#include <weft/ops.h>

#include <functional>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

struct State {
  Array h, steps;
  WEFT_TREE(h, steps)
};

Array identity(const Array& x) { return x; }

TEST_CASE("scan equals the unrolled loop, in either direction and with any unroll hint") {
  const Array w = random_array({f32, {3, 3}}, 1);
  const auto step = [&](const State& s, const Array& x) {
    const Array h = tanh(matmul(s.h, w) + x);
    return std::pair{State{h, s.steps + 1}, sum(h)};
  };
  const bool reverse = GENERATE(false, true);
  const int unroll = GENERATE(1, 2, 7);
  const Array xs = random_array({f32, {5, 3}}, 2);

  State state{zeros({3}), 0};
  const auto [last, ys] = scan(step, state, xs, {.reverse = reverse, .unroll = unroll});
  Arrays want(5);
  for (int t = 0; t < 5; ++t) {
    const int at = reverse ? 4 - t : t;
    std::tie(state, want[at]) = step(state, xs[at]);
  }
  CHECK(close(last.h, state.h));
  CHECK(last.steps.item<int>() == 5);
  CHECK(close(ys, stack(want)));
}

TEST_CASE("scan needs no xs, ys or steps") {
  const auto twice = [](const Array& c, None) { return std::pair{c * 2, none}; };
  CHECK(scan(twice, 1, none, {.length = 10}).first.item<int>() == 1024);
  CHECK(scan(twice, 1, none, {.length = 0}).first.item<int>() == 1);
  CHECK_THROWS_WITH(scan(twice, 1, none), WEFT_CONTAINS("Pass {.length = n}"));
  CHECK_THROWS_WITH(scan(twice, 1, none, {.length = -1}), WEFT_CONTAINS("negative"));
}

TEST_CASE("scan names the leaf of a carry that changes type, and the user's line") {
  const auto grow = [](const State& s, const Array&) {
    return std::pair{State{expand_dims(s.h, 0), s.steps}, none};
  };
  const std::string place = "control_test.cpp:" + std::to_string(__LINE__ + 1) + ": scan: ";
  const auto run = [&] { return scan(grow, State{zeros({64}), 0}, zeros({2})); };
  CHECK_THROWS_WITH(run(), WEFT_CONTAINS(place + "the carry changes type: carry.h goes in as " +
                                         "f32[64] and comes out as f32[1,64]"));
}

TEST_CASE("scan refuses xs that disagree, and a carry that changes structure") {
  const auto pass = [](const Arrays& c, const Arrays& x) { return std::pair{c, x}; };
  CHECK_THROWS_WITH(scan(pass, Arrays{}, Arrays{zeros({7}), zeros({5})}),
                    WEFT_CONTAINS("xs[0] (f32[7]) has 7 steps and xs[1] (f32[5]) has 5"));
  CHECK_THROWS_WITH(scan(pass, Arrays{}, Arrays{zeros({7})}, {.length = 3}),
                    WEFT_CONTAINS("given as 3"));
  CHECK_THROWS_WITH(scan(pass, Arrays{}, Arrays{zeros({})}), WEFT_CONTAINS("has no axis 0"));
  const auto swap = [](const Arrays& c, const Arrays& x) { return std::pair{x, c}; };
  CHECK_THROWS_WITH(scan(swap, Arrays{}, Arrays{zeros({2})}), WEFT_CONTAINS("changes structure"));
}

TEST_CASE("while_loop counts the Collatz steps of 27") {
  const auto test = [](const State& s) { return s.h != 1; };
  const auto step = [](const State& s) {
    return State{where(s.h % 2 == 0, floor_divide(s.h, 2), 3 * s.h + 1), s.steps + 1};
  };
  CHECK(while_loop(test, step, State{27, 0}).steps.item<int>() == 111);
  CHECK(while_loop(test, step, State{1, 0}).steps.item<int>() == 0);
  CHECK_THROWS_WITH(while_loop(identity, identity, 1), WEFT_CONTAINS("one bool scalar"));
}

TEST_CASE("fori_loop is a scan between C++ bounds, and a while loop otherwise") {
  const auto add = [](const Array& i, const Array& total) { return total + astype(i, i64); };
  const Flat fixed = [&](const Arrays& in) { return Arrays{fori_loop(3, 7, add, in[0])}; };
  const Flat open = [&](const Arrays& in) { return Arrays{fori_loop(3, in[1], add, in[0])}; };
  const Arrays arguments{zeros({}, i64), 7};
  CHECK(fixed(arguments)[0].item<int>() == 18);
  CHECK(open(arguments)[0].item<int>() == 18);
  CHECK(find_all(*graph_of(fixed, arguments), ir::Op::kScan).size() == 1);
  CHECK(find_all(*graph_of(open, arguments), ir::Op::kWhile).size() == 1);

  constexpr std::int64_t kLarge = std::int64_t{1} << 40;
  CHECK(fori_loop(kLarge, kLarge + 2, add, arguments[0]).item<std::int64_t>() == 2 * kLarge + 1);
  CHECK(fori_loop(5, 2, add, arguments[0]).item<int>() == 0);
  CHECK_THROWS_WITH(fori_loop(0, 2.5, add, arguments[0]), WEFT_CONTAINS("must be an integer"));
}

TEST_CASE("associative_scan keeps the order of an op that does not commute") {
  const Array ms = random_array({f32, {2, 2, 4}}, 3);
  const auto product = [](const Array& a, const Array& b) { return matmul(a, b); };
  const bool reverse = GENERATE(false, true);
  Arrays want = unstack(ms, -1);
  for (int t = 1; t < 4; ++t) {
    const int at = reverse ? 3 - t : t;
    want[at] = product(want[reverse ? at + 1 : at - 1], want[at]);
  }
  CHECK(close(associative_scan(product, ms, {.axis = -1, .reverse = reverse}), stack(want, -1)));
}

TEST_CASE("cond takes one branch, and each branch may capture its own arrays") {
  const Array a = full({2}, 10.0);
  const Array b = full({2}, 20.0);
  const auto pick = [&](const Operand& pred) {
    return cond(
        pred, [&](const Array& x) { return a + x; }, [&](const Array& x) { return b - x; }, 1.0);
  };
  CHECK(close(pick(true), full({2}, 11.0)));
  CHECK(close(pick(false), full({2}, 19.0)));
  CHECK(close(pick(-0.5), full({2}, 11.0)));
  CHECK_THROWS_WITH(pick(a > 0), WEFT_CONTAINS("not bool[2]"));
  CHECK_THROWS_WITH(cond(
                        true, identity, [](const Array& x) { return sum(x); }, a),
                    WEFT_CONTAINS("result is f32[2] from if_true and f32[] from if_false"));
}

TEST_CASE("switch_ clamps its index, of any integer dtype") {
  const std::tuple branches{[] { return 10; }, [] { return 20; }, [] { return 30; }};
  CHECK(switch_(1, branches).item<int>() == 20);
  CHECK(switch_(-1, branches).item<int>() == 10);
  CHECK(switch_(9, branches).item<int>() == 30);
  CHECK(switch_(full({}, std::int64_t{1} << 32, i64), branches).item<int>() == 30);
  CHECK_THROWS_WITH(switch_(0.5, branches), WEFT_CONTAINS("integer scalar"));

  std::vector<std::function<Array(Array)>> list;
  CHECK_THROWS_WITH(switch_(0, list, 1), WEFT_CONTAINS("at least one branch"));
  list = {identity, [](const Array& x) { return -x; }};
  CHECK(switch_(1, list, 4).item<int>() == -4);
}

}  // namespace
}  // namespace weft::test
