#include <weft/weft.h>

#include <atomic>
#include <map>
#include <thread>

#include "ir/src/trace/build.h"
#include "runtime/src/caches/code_cache.h"
#include "runtime/src/jit/launch.h"
#include "runtime/src/settings/settings.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft {
namespace {

using ir::Arrays;
using test::close;

Array plus(const Array& x, const Array& y) { return ir::map(ir::ScalarOp::kAdd, {x, y}); }
Array twice(const Array& x) { return plus(x, x); }

/// Starts from empty caches.
class Compilations {
 public:
  Compilations() { clear_caches(); }
  std::int64_t count() const { return runtime::compile_count() - before_; }

 private:
  std::int64_t before_ = runtime::compile_count();
};

struct Point {
  Array x, y;
};

TEST_CASE("a mutable lambda goes through every wrapper, and runs once") {
  auto counted = [calls = 0](const Array& x) mutable { return x * x * ++calls; };
  const auto slopes = jit(vmap(grad(remat(counted))));
  for (int i = 0; i < 2; ++i)
    CHECK(slopes(array({1.0F, 3.0F})).to_vector<float>() == std::vector{2.0F, 6.0F});
}

TEST_CASE("a jitted function takes and returns trees, and numbers as scalars") {
  const auto shift = jit([](const Point& p, const Array& by) {
    return std::pair{Point{p.y, plus(p.x, by)}, Static<int>{7}};
  });
  const auto [point, label] = shift(Point{Array(1.0), array({2, 3})}, 0.5);
  CHECK(close(point.x, array({2, 3})));
  CHECK(close(point.y, Array(1.5)));
  CHECK(*label == 7);
  CHECK(jit([] { return 4; })().item<int>() == 4);
}

TEST_CASE("a new jit of the same lambda in each of 100 iterations compiles once") {
  const Compilations compilations;
  for (int i = 0; i < 100; ++i) {
    const Array captured = array({i, -i});
    const Array y = jit([&](const Array& x) { return plus(x, captured); })(array({1, 1}));
    REQUIRE(close(y, array({1 + i, 1 - i})));
  }
  CHECK(compilations.count() == 1);
}

TEST_CASE("closures of one C++ type do not share a program unless they trace alike") {
  const auto adder = [](int n) { return jit([n](const Array& x) { return plus(x, Array(n)); }); };
  CHECK(adder(1)(10).item<int>() == 11);
  CHECK(adder(2)(10).item<int>() == 12);
}

TEST_CASE("jit traces once for each structure, type and Static value") {
  int traces = 0;
  const auto repeat = jit([&](const std::vector<Array>& xs, Static<int> times) {
    ++traces;
    Array total = xs.back();
    for (int i = 1; i < *times; ++i) total = plus(total, xs.back());
    return total;
  });
  const auto copy = repeat;  // NOLINT(performance-unnecessary-copy-initialization)
  for (const auto* f : {&repeat, &copy}) {
    CHECK((*f)(Arrays{Array(2)}, Static<int>{2}).item<int>() == 4);
    CHECK((*f)(Arrays{Array(3)}, Static<int>{2}).item<int>() == 6);
    CHECK((*f)(Arrays{Array(3)}, Static<int>{3}).item<int>() == 9);
    CHECK((*f)(Arrays{Array(0.5)}, Static<int>{3}).item<float>() == 1.5);
    CHECK((*f)(Arrays{Array(3), Array(4)}, Static<int>{3}).item<int>() == 12);
    CHECK(traces == 4);
  }
}

TEST_CASE("trees with equal leaves and different C++ types have their own traces") {
  const auto identity = jit([](const auto& tree) { return tree; });
  CHECK(identity(Point{Array(1), Array(2)}).y.item<int>() == 2);
  CHECK(identity(std::pair{Array(3), Array(4)}).first.item<int>() == 3);
}

TEST_CASE("compile prepares a call, and clear_caches forgets it") {
  const Compilations compilations;
  int traces = 0;
  const auto f = jit([&](const Array& x) { return ++traces, twice(x); });
  const Program program = f.compile(1.0);
  CHECK(f(2.0).item<float>() == 4);
  CHECK((traces == 1 && compilations.count() == 1));
  clear_caches();
  CHECK(program.scratch_bytes() >= 0);
  CHECK(f(3.0).item<float>() == 6);
  CHECK((traces == 2 && compilations.count() == 2));
}

TEST_CASE("other options compile again without tracing again") {
  const Compilations compilations;
  int traces = 0;
  const auto f = jit([&](const Array& x) { return ++traces, twice(x); });
  f(1);
  {
    const runtime::OptionsScope scope({.isa = backends::IsaLimit::kSse2, .reuse_buffers = false});
    f(1);
  }
  f(1);
  CHECK((traces == 1 && compilations.count() == 2));
}

TEST_CASE("inside a trace a jitted function is one call, traced once") {
  int traces = 0;
  const auto inner = jit([&](const Array& x) { return ++traces, twice(x); });
  const ir::GraphPtr graph =
      ir::build_graph({{f32, {3}}}, [&](const Arrays& x) { return Arrays{inner(inner(x[0]))}; });
  REQUIRE(graph->equations.size() == 2);
  CHECK(graph->equations[0].op == ir::Op::kCall);
  CHECK(graph->equations[0].bodies == graph->equations[1].bodies);
  CHECK(traces == 1);
}

TEST_CASE("a trace that captured a value of an outer trace is not reused") {
  Array offset;
  const auto inner = jit([&](const Array& x) { return plus(x, offset); });
  const auto outer = [&](const Array& x) {
    offset = twice(x);
    return inner(x);
  };
  CHECK(jit(outer)(1).item<int>() == 3);
  CHECK(jit(outer)(2).item<int>() == 6);
}

TEST_CASE("donated leaves pair with results of their type, in order") {
  const ir::Types params = {{f32, {2}}, {i32, {2}}, {f32, {2}}, {f32, {2}}, {f32, {3}}};
  const ir::GraphPtr graph = ir::build_graph(
      params, [](const Arrays& x) { return Arrays{twice(x[1]), twice(x[0]), twice(x[2])}; });
  CHECK(runtime::pair_donations(*graph, {false, false, true, true, true}) ==
        backends::Aliases{-1, 2, 3});
  CHECK(runtime::pair_donations(*graph, {false, false, false, false, true}).empty());
}

TEST_CASE("a donated argument gives its memory to the result, unless it is shared") {
  const Array captured = array({100, 200});
  const auto add = jit([&](const Array& x, const Array& y) { return plus(plus(x, y), captured); },
                       {.donate = {0}});
  const Array x = array({1, 2});
  const Array y = array({10, 20});
  SECTION("sole owner") {
    const std::byte* memory = ir::data_of(x);
    const Array sum = add(x, y);
    CHECK(close(sum, array({111, 222})));
    CHECK(ir::data_of(sum) == memory);
    CHECK_THROWS_WITH(x.to_vector<int>(), WEFT_CONTAINS("donated"));
    CHECK_THROWS_WITH(add(y, x), WEFT_CONTAINS("donated"));
    CHECK(close(y, array({10, 20})));
  }
  SECTION("a second handle") {
    const Arrays kept = {x};
    CHECK(close(add(x, y), array({111, 222})));
    CHECK(close(kept[0], array({1, 2})));
  }
  SECTION("passed twice") {
    CHECK(close(add(x, x), array({102, 204})));
    CHECK(close(x, array({1, 2})));
  }
  SECTION("captured") {
    CHECK(close(add(captured, y), array({210, 420})));
    CHECK(close(captured, array({100, 200})));
  }
}

TEST_CASE("donated leaves may swap places") {
  const auto swap = jit([](const Point& p) { return Point{p.y, twice(p.x)}; }, {.donate = {0}});
  Point p{array({1, 2}), array({3, 4})};
  for (int i = 0; i < 3; ++i) p = swap(p);
  CHECK(close({p.x, p.y}, {array({6, 8}), array({4, 8})}));
}

TEST_CASE("threads may share a jitted function while the caches are cleared") {
  const auto f = jit(twice);
  std::atomic<int> wrong = 0;
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([&, t] {
      for (int i = 0; i < 200; ++i) {
        const int length = 1 + (t + i) % 3;
        if (!close(f(array(std::vector(length, i))), array(std::vector(length, 2 * i)))) ++wrong;
        if (t == 0 && i % 50 == 0) clear_caches();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(wrong == 0);
}

TEST_CASE("mistakes under jit throw, and leave the function usable") {
  const auto f = jit([](const Array& x, Static<bool> peek) { return *peek ? x.item<int>() : x; });
  CHECK_THROWS_WITH(f(1, Static<bool>{true}), WEFT_CONTAINS("being traced"));
  CHECK_THROWS_WITH(f(Array(), Static<bool>{false}), WEFT_CONTAINS("jit: this Array is empty"));
  CHECK_THROWS_WITH(jit(twice, {.donate = {1}})(1), WEFT_CONTAINS("donate lists argument 1"));
  CHECK_FALSE(ir::is_tracing());
  CHECK(f(5, Static<bool>{false}).item<int>() == 5);
}

TEST_CASE("a BackendScope lasts for its block, on its thread") {
  const Backend usual = runtime::default_backend();
  {
    const BackendScope cpu(Backend::kCompiled);
    const BackendScope interpreter(Backend::kInterpreter);
    CHECK(runtime::default_backend() == Backend::kInterpreter);
    Backend elsewhere{};
    std::thread([&] { elsewhere = runtime::default_backend(); }).join();
    CHECK(elsewhere == usual);
  }
  CHECK(runtime::default_backend() == usual);
}

TEST_CASE("the environment sets the options, and a bad value is named") {
  const auto read = [](const std::map<std::string, const char*>& environment) {
    return runtime::read_options([&](const char* name) {
      return environment.contains(name) ? environment.at(name) : nullptr;
    });
  };
  CHECK(read({}).threads >= 1);
  CHECK(read({{"WEFT_THREADS", "3"}, {"WEFT_MAX_ISA", "avx2"}, {"WEFT_CHECK_BOUNDS", "1"}}) ==
        backends::CompileOptions{backends::IsaLimit::kAvx2, 3, true});
  for (const char* bad : {"0", "-2", "2x", "99999999999"}) {
    CHECK_THROWS_WITH(read({{"WEFT_THREADS", bad}}), WEFT_CONTAINS("WEFT_THREADS is"));
  }
  CHECK_THROWS_WITH(read({{"WEFT_MAX_ISA", "mmx"}}), WEFT_CONTAINS("avx2 or sse2"));
  CHECK_THROWS_WITH(read({{"WEFT_CHECK_BOUNDS", "yes"}}), WEFT_CONTAINS("0 or 1"));
  CHECK(runtime::compile_options().check_bounds);
}

}  // namespace
}  // namespace weft
