#include "ir/src/trace/trace.h"

#include <weft/function.h>

#include <thread>

#include "ir/src/trace/build.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft::ir {
namespace {

Array plus(const Array& x, const Array& y) { return map(ScalarOp::kAdd, {x, y}); }

Types one_vector() { return {{f32, {2}}}; }

TEST_CASE("a captured array becomes one leading parameter, however often it is used") {
  const Array used = array({1.0F, 2.0F});
  const Array unused = array({1, 2, 3});
  const Traced traced = ir::trace(one_vector(), [&](const Arrays& x) {
    plus(unused, unused);
    return Arrays{plus(plus(x[0], used), used)};
  });
  REQUIRE(traced.captures.size() == 1);
  CHECK(&Value::of(traced.captures[0]) == &Value::of(used));
  CHECK(traced.graph->num_params == 2);
  CHECK(traced.graph->equations.size() == 2);
  CHECK(traced.graph->equations[0].inputs == Vars{1, 0});
}

TEST_CASE("a closure reaches a value through several enclosing traces") {
  const auto nested = [](const Array& x) {
    const auto outer = [&](const Arrays& carry) {
      return scan(3, carry, {}, [&](const Arrays& inner) { return Arrays{plus(inner[0], x)}; });
    };
    return scan(2, {x}, {}, outer)[0];
  };
  CHECK(weft::trace(nested, 0)(5)[0].item<int>() == 35);
}

TEST_CASE("branches are rewritten to take the same captures") {
  const Array a = array({1.0F, 2.0F});
  const Array b = array({10.0F, 20.0F});
  std::vector<Traced> branches = {ir::trace({}, [&](const Arrays&) { return Arrays{plus(b, b)}; }),
                                  ir::trace({}, [&](const Arrays&) { return Arrays{plus(a, b)}; })};
  const Arrays shared = share_captures(branches);
  REQUIRE(shared.size() == 2);
  CHECK(test::close(inline_graph(*branches[0].graph, shared), {array({20.0F, 40.0F})}));
  CHECK(test::close(inline_graph(*branches[1].graph, shared), {array({11.0F, 22.0F})}));
}

TEST_CASE("a value that escapes its trace throws wherever it is used") {
  Array escaped;
  ir::trace(one_vector(), [&](const Arrays& x) { return Arrays{escaped = plus(x[0], x[0])}; });
  const auto ended = WEFT_CONTAINS("a trace that has ended");
  CHECK_THROWS_WITH(plus(escaped, escaped), ended);
  CHECK_THROWS_WITH(escaped.to_vector<float>(), ended);
  CHECK_THROWS_WITH(ir::trace({}, [&](const Arrays&) { return Arrays{escaped}; }), ended);
  CHECK_FALSE(is_tracing());
}

TEST_CASE("a trace belongs to its thread") {
  std::string message;
  int eager = 0;
  ir::trace(one_vector(), [&](const Arrays& x) {
    std::thread([&] {
      eager = plus(Array(1), Array(2)).item<int>();
      try {
        plus(x[0], x[0]);
      } catch (const Error& error) {
        message = error.what();
      }
    }).join();
    return x;
  });
  CHECK(eager == 3);
  CHECK_THAT(message, WEFT_CONTAINS("another thread"));
}

TEST_CASE("an exception in an inner trace leaves the outer one usable") {
  const Traced traced = ir::trace(one_vector(), [](const Arrays& x) {
    CHECK_THROWS_AS(ir::trace({}, [&](const Arrays&) { return Arrays{plus(x[0], Array(1))}; }),
                    Error);
    return Arrays{plus(x[0], x[0])};
  });
  CHECK(traced.graph->equations.size() == 1);
}

TEST_CASE("a Function takes only the types that it was traced for") {
  const Function twice = weft::trace([](const Array& x) { return plus(x, x); }, array({1, 2}));
  CHECK(test::close(twice(array({3, 4})), {array({6, 8})}));
  CHECK_THROWS_WITH(twice(array({3, 4, 5})), WEFT_CONTAINS("traced for [i32[2]]"));
}

}  // namespace
}  // namespace weft::ir
