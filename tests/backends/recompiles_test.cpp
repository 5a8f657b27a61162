#include <weft/weft.h>

#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft {
namespace {

using test::close;
using Unary = std::function<Array(const Array&)>;
using Lines = std::vector<std::string>;

/// Every jit object that this makes comes from one source line.
Jitted<Unary> jitted(Unary f) { return jit(std::move(f)); }

Lines explained(const std::function<void()>& run) {
  Lines lines;
  const ExplainCompilesScope scope([&](const std::string& line) { lines.push_back(line); });
  run();
  return lines;
}

/// The line for the compilation that `run` ends with.
std::string last_line(const std::function<void()>& run) {
  const Lines lines = explained(run);
  return lines.empty() ? "" : lines.back();
}

std::string at_line(int line) { return std::string(__FILE__) + ":" + std::to_string(line); }

struct Model {
  std::vector<Array> layers;
  Static<int> heads;
  std::map<std::string, Array> extras;
  WEFT_TREE(layers, heads, extras)
};

TEST_CASE("the counters tell traces, compiles and hits apart", "[recompiles]") {
  clear_caches();
  const Array x = ones({3});
  const Unary f = [](const Array& a) { return a + a; };
  const CompileCounts before = compile_counts();
  {
    const auto first = jitted(f);
    for (int i = 0; i < 3; ++i) first(x);
    std::thread([&] { first(x); }).join();
  }
  jitted(f)(x);
  const CompileCounts after = compile_counts();
  CHECK(after.traces - before.traces == 2);
  CHECK(after.trace_hits - before.trace_hits == 3);
  CHECK(after.compiles - before.compiles == 1);
  CHECK(after.code_hits - before.code_hits == 1);
}

TEST_CASE("a miss names the part of the arguments that changed", "[recompiles]") {
  clear_caches();
  const BackendScope quick(Backend::kInterpreter);
  const int line = __LINE__ + 1;
  const auto f = jit([](const auto& scale, const Model& m) { return scale * *m.heads; });
  const Array x = ones({2});
  const Model model{{x, x}, {4}, {{"bias", x}}};
  CHECK(explained([&] { f(x, model); }) ==
        Lines{at_line(line) + ": jit: traced, because this is the first call.",
              at_line(line) + ": jit: compiling, because this is the first call."});
  CHECK(explained([&] { f(x, model); }).empty());

  const auto why = [&](const Model& other) { return last_line([&] { f(x, other); }); };
  CHECK_THAT(why({{x, ones({5}, f64)}, {4}, model.extras}),
             WEFT_CONTAINS("because argument 1.layers[1] was f32[2] and is now f64[5]."));
  CHECK_THAT(why({{x, x, x}, {4}, model.extras}),
             WEFT_CONTAINS("because the length of argument 1.layers was 2 and is now 3."));
  // Each of these is one step from the first call, and further from those since.
  CHECK_THAT(why({{x, x}, {8}, model.extras}),
             WEFT_CONTAINS("because a static value in argument 1.heads was 4 and is now 8."));
  CHECK_THAT(why({{x, x}, {4}, {{"gain", x}}}),
             WEFT_CONTAINS("in argument 1.extras was \"bias\" and is now \"gain\"."));
  CHECK_THAT(last_line([&] { f(Static{2.5}, model); }), WEFT_CONTAINS("other C++ types"));
}

TEST_CASE("a long list of changes is cut short", "[recompiles]") {
  const BackendScope quick(Backend::kInterpreter);
  const auto f = jit([](const std::vector<Array>& all) { return all[0]; });
  f(std::vector(7, ones({1})));
  CHECK_THAT(last_line([&] { f(std::vector(7, ones({2}))); }),
             WEFT_CONTAINS("argument 0[3] was f32[1] and is now f32[2]; and 3 more."));
}

TEST_CASE("a new jit object is compared with the last program from its line", "[recompiles]") {
  clear_caches();
  const BackendScope quick(Backend::kInterpreter);
  double rate = 0.1;
  int steps = 2;
  bool smooth = false;
  Array weights = ones({3});
  const int line = __LINE__ + 2;
  const Unary f = [&](const Array& x) {
    const auto step = [&](const Array&, const Array& h) { return h * rate; };
    const Array y = fori_loop(0, steps, step, x) + sum(weights);
    return smooth ? tanh(y) : sin(y);
  };
  const auto why = [&](const Array& x = ones({2})) { return last_line([&] { jitted(f)(x); }); };
  why();
  CHECK_THAT(why(),
             WEFT_CONTAINS("traced, because this jit object holds no trace, and the last program "
                           "from this line was the same"));
  rate = 0.25;
  CHECK_THAT(why(), WEFT_CONTAINS("compiling") && WEFT_CONTAINS("the number at " + at_line(line) +
                                                                " was 0.1 and is now 0.25."));
  steps = 3;
  CHECK_THAT(why(), WEFT_CONTAINS(at_line(line + 1) + " was 2 and is now 3."));
  smooth = true;
  CHECK_THAT(why(), WEFT_CONTAINS("the op at " + at_line(line + 2) + " was sin and is now tanh."));
  weights = ones({4});
  CHECK_THAT(why(), WEFT_CONTAINS("a captured array used at " + at_line(line + 1) + " was f32[3]"));
  CHECK_THAT(why(ones({6})), WEFT_CONTAINS("argument 0 was f32[2] and is now f32[6]."));
}

TEST_CASE("text that has changed is shown in quotes", "[recompiles]") {
  std::string message;
  const Unary f = [&](const Array& x) { return assert_that(all(x > 0), message), x; };
  const auto why = [&] { return last_line([&] { jitted(f)(ones({2})); }); };
  why();
  message = "two\nlines";
  CHECK_THAT(why(), WEFT_CONTAINS(R"(was "" and is now "two\nlines".)"));
}

TEST_CASE("in a NoCompileScope, what would compile throws and says why", "[recompiles]") {
  clear_caches();
  const Unary twice = [](const Array& a) { return a + a; };
  const auto f = jitted(twice);
  const Array x = ones({2});
  const Array longer = ones({3});
  const auto decay = [&](double rate) {
    return fori_loop(0, 2, [&](const Array&, const Array& h) { return h * rate; }, x);
  };
  f(x);
  decay(0.5);
  {
    const NoCompileScope frozen;
    CHECK(close(f(x), x + x));
    CHECK(close(jitted(twice)(x), x + x));
    for (int attempt = 0; attempt < 2; ++attempt) {
      CHECK_THROWS_WITH(f(longer), WEFT_CONTAINS("jit: a NoCompileScope is open") &&
                                       WEFT_CONTAINS("argument 0 was f32[2] and is now f32[3]"));
    }
    CHECK_NOTHROW(decay(0.5));
    CHECK_THROWS_WITH(decay(0.75), WEFT_CONTAINS("fori_loop:") && WEFT_CONTAINS("outside jit") &&
                                       WEFT_CONTAINS("was 0.5 and is now 0.75"));
    const BackendScope other(Backend::kInterpreter);
    CHECK_THROWS_WITH(f(x), WEFT_CONTAINS("the back end, the device or a setting has"));
  }
  CHECK(close(f(longer), longer + longer));
}

TEST_CASE("a CheckCapturesScope reports a capture that has changed", "[recompiles]") {
  double rate = 2;
  Array bias = ones({2});
  std::vector<float> table = {1, 2};
  const int line = __LINE__ + 1;
  const auto f = jitted([&](const Array& x) { return x * rate + bias + array(table); });
  const auto outer = jitted([&](const Array& x) { return -f(x); });
  const Array x = ones({2});
  const Array first = -outer(x);
  rate = 3;
  CHECK(close(f(x), first));

  const CheckCapturesScope checking;
  const auto stale_number =
      WEFT_CONTAINS("the number at " + at_line(line) + " was 2 and is now 3.");
  CHECK_THROWS_WITH(f(x), stale_number);
  CHECK_THROWS_WITH(outer(x), stale_number);
  rate = 2;
  bias = ones({2});
  CHECK(close(f(x), first));

  const auto stale_array = WEFT_CONTAINS(at_line(line) + ", of f32[2], has other elements");
  table[1] = 5;
  CHECK_THROWS_WITH(f(x), stale_array);
}

}  // namespace
}  // namespace weft
