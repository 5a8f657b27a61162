#include <weft/weft.h>

#include <algorithm>
#include <string>
#include <vector>

#include "backends/src/cpu/pipeline.h"
#include "library/src/progress/progress_bar.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"
#include "tests/support/streams.h"

namespace weft::test {
namespace {

using Counts = std::vector<std::int64_t>;

/// Notes the steps done at each report, and then -1 if the loop has finished.
Progress noting(Counts& counts, std::int64_t every) {
  return {every, [&counts](const ProgressReport& report) {
            counts.push_back(report.steps_done);
            if (report.finished) counts.push_back(-1);
            return true;
          }};
}

Flat recurrence(const ScanOptions& options) {
  return [options](const Arrays& in) {
    const auto step = [](const Array& h, const Array& x) { return std::pair{tanh(h + x), h * x}; };
    const auto [last, ys] = scan(step, in[0], in[1], options);
    return Arrays{last, ys};
  };
}

Flat gradient_of(const Flat& f) {
  return grad([f](const Arrays& in) { return sum(square(f(in)[1])); });
}

TEST_CASE("A scan reports after each piece, and gives the plain result", "[progress]") {
  const bool reverse = GENERATE(false, true);
  const auto [length, every, want] =
      GENERATE(table<std::int64_t, std::int64_t, Counts>({{7, 3, {3, 6, 7, -1}},
                                                          {6, 3, {3, 6, -1}},
                                                          {2, 5, {2, -1}},
                                                          {2, 1, {1, 2, -1}},
                                                          {0, 2, {}}}));
  const Arrays in = random_arrays({{f32, {2}}, {f32, {length, 2}}}, 1);
  Counts counts;
  CHECK(close(jit(recurrence({.reverse = reverse, .progress = noting(counts, every)}))(in),
              recurrence({.reverse = reverse})(in)));
  CHECK(counts == want);
}

TEST_CASE("Under vmap, grad and checkpoints each piece reports once", "[progress]") {
  const Checkpoint checkpoint = GENERATE(Checkpoint{}, Checkpoint::every(2), Checkpoint::every(9),
                                         Checkpoint::automatic(), Checkpoint::within(1 << 20));
  const Arrays in = random_arrays({{f32, {3, 2}}, {f32, {3, 11, 2}}}, 2);
  Counts counts;
  const Flat watched = recurrence({.checkpoint = checkpoint, .progress = noting(counts, 4)});
  CHECK(close(jit(vmap(gradient_of(watched)))(in), vmap(gradient_of(recurrence({})))(in)));
  CHECK(counts == Counts{4, 8, 11, -1});
}

TEST_CASE("Progress leaves checkpoints their saving", "[progress]") {
  const Arrays in = {zeros({256}), zeros({4096})};
  const auto scratch = [&](const Checkpoint& checkpoint, std::int64_t every) {
    Counts counts;
    const Flat f = recurrence({.checkpoint = checkpoint, .progress = noting(counts, every)});
    return jit(grad([&](const Arrays& x) { return sum(f(x)[0]); })).compile(in).scratch_bytes();
  };
  constexpr std::int64_t kBudget = 300 << 10;  // saving every step takes 4 MB
  for (const std::int64_t every : {8, 1024}) {
    CHECK(scratch(Checkpoint::automatic(), every) <= kBudget);
    CHECK(scratch(Checkpoint::within(kBudget), every) <= kBudget);
  }
}

TEST_CASE("The loop inside a piece is still shared among threads", "[progress]") {
  Counts counts;
  const Function traced = trace(vmap(recurrence({.progress = noting(counts, 100)})),
                                Arrays{zeros({64, 256}), zeros({64, 1000, 256})});
  const ir::GraphPtr graph = backends::cpu::optimize(ir::Traced::of(traced).graph, {});
  int parallel = 0;
  for (const ir::Equation* loop : find_all(*graph, ir::Op::kScan)) {
    const auto& attrs = loop->as<ir::ScanAttrs>();
    if (has_effects(*loop)) CHECK((attrs.length == 10 && !attrs.parallel));
    parallel += attrs.parallel ? 1 : 0;
  }
  CHECK(parallel > 0);
}

TEST_CASE("A while loop reports until its last lane is done", "[progress]") {
  Counts counts;
  const Flat f = [&](const Arrays& in) {
    const auto step = [](const Array& /*i*/, const Array& h) { return h * 2; };
    return Arrays{fori_loop(0, in[1].astype(i32), step, in[0], {.progress = noting(counts, 2)})};
  };
  const Flat slope = grad([&](const Arrays& in) { return f(in)[0]; });
  CHECK(close(vmap(slope)(Arrays{ones({3}), array({1.0F, 5.0F, 0.0F})})[0],
              array({2.0F, 32.0F, 1.0F})));
  CHECK(counts == Counts{2, 4, 5, -1});

  counts.clear();
  const auto test = [](const Array& k) { return print("?"), k < 4; };
  const auto run = [&] {
    while_loop(test, [](const Array& k) { return k + 1; }, 0, {.progress = noting(counts, 2)});
  };
  CHECK(printed_by(run) == "?\n?\n?\n?\n?\n");
  CHECK(counts == Counts{2, 4, -1});
}

TEST_CASE("Cancelling throws the last report, with the carry if asked", "[progress]") {
  const Progress until_six{3, [](const ProgressReport& r) { return r.steps_done < 6; }, true};
  const auto f = jit(vmap([&](const Array& x) {
    const auto step = [](const Array& /*i*/, const Array& total) { return total + 1; };
    return fori_loop(0, 100, step, x, {.progress = until_six});
  }));
  try {
    f(array({0, 10}));
    FAIL("the run was not cancelled");
  } catch (const Cancelled& cancelled) {
    CHECK_THAT(cancelled.what(),
               WEFT_CONTAINS("progress_test.cpp") && WEFT_CONTAINS("after 6 steps"));
    CHECK(cancelled.report().total == 100);
    CHECK(close(cancelled.report().carry, {array({6, 16})}));
  }
  Counts counts;
  CHECK_THROWS_WITH(recurrence({.progress = noting(counts, -1)})({0.0, zeros({2})}),
                    WEFT_CONTAINS("every -1"));
}

TEST_CASE("A bar redraws on a terminal, and in a log writes a line for each tenth", "[progress]") {
  const auto text = [](bool on_terminal) {
    library::ProgressBar bar("fit", on_terminal);
    std::string all;
    for (int done = 2; done <= 200; done += 2)
      all += bar.update({done, 200, done == 200}, done / 4.0);
    return all;
  };
  CHECK_THAT(
      text(true),
      WEFT_CONTAINS("\rfit: [###############...............] 50% 100/200, 4 steps/s, 0:25 left"));
  CHECK(std::ranges::count(text(true), '\n') == 1);
  CHECK_THAT(text(false),
             WEFT_CONTAINS("\nfit: 100% 200/200, 4 steps/s, 0:50\n") && !WEFT_CONTAINS("\r"));
  CHECK(std::ranges::count(text(false), '\n') == 11);

  const Captured errors(std::cerr);
  recurrence({.progress = progress_bar()})({0.0, zeros({1234})});
  CHECK_THAT(errors.text(), WEFT_CONTAINS("100% 1234/1234"));
}

}  // namespace
}  // namespace weft::test
