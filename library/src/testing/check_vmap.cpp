// Checks vmap against the thing that defines it: a loop over the examples, with results stacked.
#include <weft/vmap.h>

#include "backends/src/interpreter/elements.h"
#include "ir/src/array/placement.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"
#include "library/src/testing/subject.h"
#include "transforms/src/batch/batch.h"

namespace weft::library {

using namespace backends;

using namespace ir;
using testing::Report;
using transforms::BatchAxes;
using transforms::kShared;

namespace {

constexpr int kSize = 3;
constexpr int kOuterSize = 2;
constexpr int kMostArraysForAllSubsets = 4;

/// One vmap. A configuration is a list of them, outermost first.
struct Level {
  int size = 0;
  BatchAxes in_axes;
};

using Configuration = std::vector<Level>;

/// Variation `k` of `x`. Neighbouring variations differ even if `x` is a scalar.
Array vary(const Array& x, int k, Noise& noise) {
  const interpreter::Elements elements(x);
  const DType dtype = x.dtype();
  return placed(interpreter::tabulate(x.type(), [&](std::int64_t i) -> Literal {
    detail::Scalar number = to_scalar(elements[i]);
    if (is_inexact(dtype)) {
      for (double* part : {&number.real, &number.imag}) {
        *part = *part == 0 ? noise() / 2 : *part * (1 + noise() / 2);
      }
      return make_literal(dtype, number);
    }
    const auto shift = static_cast<std::uint64_t>(k * (1 + i % 2) + (k > 0 ? i / 2 : 0));
    if (dtype == boolean) return {dtype, elements[i].bits ^ (shift % 2)};
    if (is_key(dtype)) return {dtype, elements[i].bits + k};
    number.integer += shift % 4;
    return make_literal(dtype, number);
  }));
}

/// `parts` along a new axis. `like` gives the type, as there may be none.
Array stack_like(const Array& like, const Arrays& parts, int axis) {
  if (parts.empty()) return broadcast_axis(like, axis, 0);
  return ir::concat(each(parts, [&](const Array& x) { return broadcast_axis(x, axis, 1); }), axis);
}

std::vector<Mask> subsets(int n) {
  std::vector<Mask> result;
  if (n <= kMostArraysForAllSubsets) {
    for (int bits = 1; bits < 1 << n; ++bits) {
      result.push_back(each(range(0, n), [&](int i) { return (bits >> i & 1) != 0; }));
    }
    return result;
  }
  for (int i = 0; i < n; ++i) {
    result.push_back(each(range(0, n), [&](int j) { return j == i; }));
    result.push_back(each(range(0, n), [&](int j) { return j != i; }));
  }
  result.emplace_back(n, true);
  return result;
}

std::vector<Configuration> configurations(const Arrays& arguments, const Mask& batched,
                                          const std::vector<int>& sizes) {
  const auto axes_by = [&](const auto& choose) {
    return each(range(0, count(arguments)),
                [&](int i) { return batched[i] ? choose(i, arguments[i].rank()) : kShared; });
  };
  const BatchAxes first = axes_by([](int /*i*/, int /*rank*/) { return 0; });
  const BatchAxes last = axes_by([](int /*i*/, int rank) { return rank; });
  const BatchAxes mixed = axes_by([](int i, int rank) { return (i + 1) % (rank + 1); });
  const BatchAxes rest = each(first, [](int axis) { return axis == kShared ? 0 : kShared; });

  std::vector<Configuration> result;
  for (int axis = 0; axis <= *std::max_element(last.begin(), last.end()); ++axis) {
    result.push_back({{kSize, axes_by([&](int /*i*/, int rank) { return std::min(axis, rank); })}});
  }
  if (mixed != first && mixed != last) result.push_back({{kSize, mixed}});
  result.push_back({{1, last}});
  result.push_back({{0, first}});
  for (const int size : sizes) result.push_back({{size, first}});
  result.push_back({{kOuterSize, last}, {kSize, first}});
  result.push_back({{kOuterSize, rest}, {kSize, last}});
  return result;
}

std::string describe(const Configuration& levels) {
  std::string text;
  for (const Level& level : levels) {
    const auto axes = each(level.in_axes, [](int axis) -> std::string {
      return axis == kShared ? "none" : cat(axis);
    });
    text +=
        cat(text.empty() ? "" : ", around ", "vmap of size ", level.size, " with in_axes ", axes);
  }
  return text;
}

Subject vmapped(Subject f, const Configuration& levels) {
  for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
    const auto in_axes = each(level->in_axes, [](int axis) {
      return axis == kShared ? MappedAxis(none) : MappedAxis(axis);
    });
    f = vmap(std::move(f), {.in_axes = in_axes, .axis_size = level->size});
  }
  return f;
}

/// Arguments for a batched function, and what it must return for them.
struct Expectation {
  Arrays arguments, results;
};

class Loop {
 public:
  Loop(Subject f, const Arrays& arguments, int examples)
      : f_(std::move(f)), variations_{arguments} {
    Noise noise;
    for (int k = 1; k < examples; ++k) {
      variations_.push_back(each(arguments, [&](const Array& x) { return vary(x, k, noise); }));
    }
  }

  /// Loops over `levels`. `chosen` is the variation of each argument in the first example.
  Expectation run(const Configuration& levels, const std::vector<int>& chosen) const {
    if (levels.empty()) {
      const Arrays arguments =
          each(range(0, count(chosen)), [&](int i) { return variations_[chosen[i]][i]; });
      return {arguments, f_(arguments)};
    }
    const Level& level = levels[0];
    const int stride = levels.size() > 1 ? levels[1].size : 1;
    const auto example = [&](int e) {
      std::vector<int> own = chosen;
      for (int i = 0; i < count(own); ++i) own[i] += level.in_axes[i] == kShared ? 0 : e * stride;
      return run(sublist(levels, 1), own);
    };
    const std::vector<Expectation> examples = each(range(0, level.size), example);
    Expectation all = examples.empty() ? example(0) : examples[0];
    for (int i = 0; i < count(all.arguments); ++i) {
      if (level.in_axes[i] == kShared) continue;
      const Arrays parts = each(examples, [&](const Expectation& e) { return e.arguments[i]; });
      all.arguments[i] = stack_like(all.arguments[i], parts, level.in_axes[i]);
    }
    for (int i = 0; i < count(all.results); ++i) {
      const Arrays parts = each(examples, [&](const Expectation& e) { return e.results[i]; });
      all.results[i] = stack_like(all.results[i], parts, 0);
    }
    return all;
  }

 private:
  Subject f_;
  std::vector<Arrays> variations_;
};

Report check_vmap(const Subject& f, const Arrays& arguments, const testing::CheckOptions& options) {
  int examples = kOuterSize * kSize;
  for (const int size : options.batch_sizes) {
    if (size < 0) fail("a batch size is ", size, ".\n  Pass sizes of 0 or more.");
    examples = std::max(examples, size);
  }
  const Loop loop(f, arguments, examples);
  // A function of no arrays still has a batch to broadcast its results over.
  std::vector<Configuration> all;
  if (arguments.empty()) all.push_back({{kSize, {}}});
  for (const Mask& batched : subsets(count(arguments))) {
    all = join(std::move(all), configurations(arguments, batched, options.batch_sizes));
  }
  // Nested ones last, so that a failure is reported in its simplest form.
  std::stable_partition(all.begin(), all.end(),
                        [](const auto& levels) { return levels.size() == 1; });
  for (const Configuration& levels : all) {
    const Expectation want = loop.run(levels, std::vector<int>(arguments.size()));
    const Arrays got = vmapped(f, levels)(want.arguments);
    Report report = compare_results(describe(levels), got, want.results, options.tolerance);
    if (!report) return report;
  }
  return {};
}

}  // namespace
}  // namespace weft::library

namespace weft::detail {

testing::Report run_check_vmap(FlatCall& call, const testing::CheckOptions& options,
                               Location where) {
  const ir::OpScope scope("check_vmap", where);
  const library::Subject f = library::subject_of(call, ir::types_of(call.arguments));
  return library::located(library::check_vmap(f, call.arguments, options));
}

}  // namespace weft::detail
