// A Program's texts, and profiles.
#include <llvm/Support/JSON.h>
#include <weft/weft.h>

#include <algorithm>
#include <set>

#include "runtime/src/caches/code_cache.h"
#include "runtime/src/settings/settings.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft {
namespace {

using test::close;
using test::random_array;

constexpr int kProductLine = __LINE__ + 2;
Array layer(const Array& w, const Array& x) {
  const Array product = matmul(x, w);
  return tanh(product);
}

/// Each step is worth a timer of its own.
auto recurrence(std::int64_t steps) {
  return [steps](const Array& w, const Array& x) {
    const auto step = [&](const Array& h, None) { return std::pair{layer(w, h), none}; };
    return scan(step, x, none, {.length = steps}).first;
  };
}

const Profile::Entry& entry_with(const Profile& profile, const std::string& word) {
  const auto found = std::ranges::find_if(profile.entries, [&](const Profile::Entry& entry) {
    return (entry.name + entry.description).find(word) != std::string::npos;
  });
  REQUIRE(found != profile.entries.end());
  return *found;
}

llvm::json::Array events_of(const Profile& profile) {
  llvm::Expected<llvm::json::Value> trace = llvm::json::parse(to_chrome_trace(profile));
  if (!trace) FAIL(llvm::toString(trace.takeError()));
  return *trace->getAsObject()->getArray("traceEvents");
}

TEST_CASE("a program shows each stage from the trace to the assembly, without compiling again") {
  const auto f = jit([](const Array& w, const Array& x) { return jit(layer)(w, x); });
  const Program program = f.compile(zeros({16, 32}), zeros({4, 16}));
  const std::int64_t compiled = runtime::compile_count();
  CHECK_THAT(program.traced_ir(), WEFT_CONTAINS("call(") && WEFT_CONTAINS("tanh("));
  CHECK_THAT(program.optimized_ir(), !WEFT_CONTAINS("call(") && WEFT_CONTAINS("tanh("));
  CHECK_THAT(program.plan(), WEFT_CONTAINS("kernel0: f32[4,32] dot[16] tanh") &&
                                 WEFT_CONTAINS("reads 2.30 kB, writes 512 B") &&
                                 WEFT_CONTAINS("inspect_test.cpp:" + std::to_string(kProductLine) +
                                               "-" + std::to_string(kProductLine + 1)));
  CHECK_THAT(program.llvm_ir(), WEFT_CONTAINS("@kernel0("));
  CHECK_THAT(program.assembly(), WEFT_CONTAINS("kernel0:"));
  CHECK(runtime::compile_count() == compiled);
}

TEST_CASE("functions that share their code each show their own lines") {
  const Array x = zeros({8});
  const Program first = jit([](const Array& y) { return sin(y); }).compile(x);
  const Program second = jit([](const Array& y) { return sin(y); }).compile(x);
  CHECK_THAT(first.plan(), WEFT_CONTAINS(":" + std::to_string(__LINE__ - 2) + ")"));
  CHECK_THAT(second.plan(), WEFT_CONTAINS(":" + std::to_string(__LINE__ - 2) + ")"));
}

TEST_CASE("a plan shows loops, branches, and arrays that a loop must copy") {
  const auto f = jit([](const Array& x, const Array& limit) {
    const auto reversed = [](const Array& y, None) { return std::pair{flip(y), none}; };
    const auto is_small = [&](const Array& n) { return n < limit; };
    const auto grow = [](const Array& n) {
      return cond(
          n < 4, [](const Array& m) { return m + 1; }, [](const Array& m) { return exp(m); }, n);
    };
    return std::pair{scan(reversed, x, none, {.length = 5}).first, while_loop(is_small, grow, 0.0)};
  });
  CHECK_THAT(f.compile(zeros({1000}), 9.0).plan(),
             WEFT_CONTAINS("loop of 5 trips") && WEFT_CONTAINS("while") &&
                 WEFT_CONTAINS("  body:") &&
                 WEFT_CONTAINS("copied in each trip of a loop: 4.00 kB"));
}

TEST_CASE("the interpreter has a trace to show, but no plan or profile") {
  const auto f = jit([](const Array& x) { return x + x; }, {.backend = Backend::kInterpreter});
  CHECK_THAT(f.compile(1.0).traced_ir(), WEFT_CONTAINS("add("));
  CHECK_THROWS_WITH(f.compile(1.0).plan(),
                    WEFT_CONTAINS("inspect_test.cpp") && WEFT_CONTAINS("kCompiled"));
  CHECK_THROWS_WITH(profile(f, 1.0), WEFT_CONTAINS("profile") && WEFT_CONTAINS("kCompiled"));
}

TEST_CASE("a profile counts every launch of a long loop, but traces only the first") {
  constexpr std::int64_t kSteps = 200'000;
  const Profile result = profile(jit(recurrence(kSteps)), zeros({32, 32}), zeros({32}));
  const Profile::Entry& product = entry_with(result, "dot[32]");
  CHECK(product.launches == kSteps);
  CHECK(product.operations == kSteps * (2 * 32 * 32 + 32));
  CHECK(product.lines.at(0).line == kProductLine);
  CHECK(std::ssize(result.spans) <= 50'000);
  CHECK(std::ranges::is_sorted(result.entries, std::greater{}, &Profile::Entry::seconds));
  CHECK_THAT(to_string(result), WEFT_CONTAINS("200000") && WEFT_CONTAINS("inspect_test.cpp:"));
}

TEST_CASE("a loop with a tiny body is timed as a whole") {
  const Profile result = profile(jit(recurrence(1000)), zeros({2, 2}), zeros({2}));
  const Profile::Entry& loop = entry_with(result, "loop of 1000 trips");
  CHECK(loop.launches == 1);
  CHECK_THAT(loop.description, WEFT_CONTAINS("kernels ["));
}

TEST_CASE("a profile counts the same work on any number of threads") {
  const int threads = GENERATE(1, 4);
  const runtime::OptionsScope options({.threads = threads});
  const auto f = jit(vmap(recurrence(3), {.in_axes = {none, 0}}));
  const Profile result = profile(f, zeros({32, 32}), zeros({4096, 32}));
  CHECK(entry_with(result, "dot[32]").operations == std::int64_t{3} * 4096 * (2 * 32 * 32 + 32));
  std::vector<double> busy_until(threads);
  for (const Profile::Span& span : result.spans) {
    CHECK(span.start >= busy_until.at(span.worker));
    busy_until[span.worker] = span.start + span.seconds;
  }
}

TEST_CASE("a threaded kernel is one launch, with a span on each worker's track") {
  const runtime::OptionsScope options({.threads = 3});
  const Profile result = profile(jit([](const Array& x) { return sin(x); }), zeros({1 << 20}));
  CHECK(entry_with(result, "sin").launches == 1);
  std::set<std::int64_t> tracks;
  for (const llvm::json::Value& event : events_of(result)) {
    tracks.insert(event.getAsObject()->getInteger("tid").value_or(-1));
  }
  CHECK(tracks == std::set<std::int64_t>{1, 2, 3});
}

TEST_CASE("threaded kernels in a threaded loop stay on the tracks of the threads") {
  const runtime::OptionsScope options({.threads = 16});
  const auto step = [](const Array& c, None) { return std::pair{tanh(c + sum(c, 0)), none}; };
  const auto run = [&](const Array& x) { return scan(step, x, none, {.length = 5}).first; };
  const Profile result = profile(jit(vmap(run)), ones({3, 500, 701}));
  std::set<int> workers;
  for (const Profile::Span& span : result.spans) workers.insert(span.worker);
  CHECK(workers.size() > 3);
  CHECK(*workers.rbegin() < 16);
}

TEST_CASE("profiling leaves a donated argument as it was") {
  const Array x = random_array({f32, {100}}, 1);
  profile(jit([](const Array& y) { return y + 1; }, {.donate = {0}}), x);
  CHECK(close(x, random_array({f32, {100}}, 1), 0));
}

TEST_CASE("a program with nothing to do has an empty profile") {
  const Profile result = profile(jit([](const Array& x) { return x + 1; }), zeros({0}));
  CHECK(result.entries.empty());
  CHECK(events_of(result).empty());
  CHECK_THAT(to_string(result), WEFT_CONTAINS("launches"));
}

TEST_CASE("a trace is valid JSON whatever a file is called") {
  const Profile odd{.entries = {{.name = "kernel0", .lines = {{"a\"b\\c\n\x01\xff.cpp", 7}}}},
                    .spans = {{.seconds = 1e-9}}};
  const llvm::json::Array events = events_of(odd);
  const auto source = events.back().getAsObject()->getObject("args")->getString("source");
  CHECK(source.value_or("").str() == "a\"b\\c\n\x01\xef\xbf\xbd.cpp:7");
}

}  // namespace
}  // namespace weft
