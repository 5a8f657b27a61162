#include <weft/jit.h>
#include <weft/time_vmap.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <ostream>
#include <tuple>

#include "backends/src/plan/quantities.h"
#include "ir/src/array/placement.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"
#include "library/src/testing/subject.h"
#include "transforms/src/api/vmap_axes.h"

namespace weft::library {

using namespace backends;

namespace {

using ir::Arrays;
using transforms::BatchAxes;
using transforms::kShared;

constexpr int kRounds = 7;

using Form = std::function<void()>;

/// The arguments, and how they divide into examples.
struct Examples {
  Arrays arguments;
  BatchAxes axes;
  std::int64_t size = 0;

  bool is_mapped(int i) const { return axes[i] != kShared; }

  /// The mapped ones among arrays like the arguments, with the batch at axis 0.
  Arrays mapped(const Arrays& whole) const {
    Arrays result;
    for (int i = 0; i < ir::count(whole); ++i) {
      if (is_mapped(i)) result.push_back(ir::move_axis(whole[i], axes[i], 0));
    }
    return result;
  }

  /// `whole`, with `slices` in place of the mapped ones.
  Arrays one(Arrays whole, const Arrays& slices) const {
    auto next = slices.begin();
    for (int i = 0; i < ir::count(whole); ++i) {
      if (is_mapped(i)) whole[i] = *next++;
    }
    return whole;
  }
};

/// Copied as bytes: as an op, each of thousands of rows could be a program to compile.
Arrays rows_at(const Arrays& stacks, std::int64_t row) {
  return ir::each(stacks, [&](const Array& stack) {
    const Type type = ir::unstacked(stack.type());
    return Array::from_bytes(type, ir::data_of(stack) + row * type.bytes());
  });
}

std::vector<Arrays> separate(const Examples& batch) {
  const Arrays mapped = batch.mapped(batch.arguments);
  std::vector<Arrays> examples(batch.size);
  for (std::int64_t i = 0; i < batch.size; ++i) {
    examples[i] = batch.one(batch.arguments, rows_at(mapped, i));
  }
  return examples;
}

Subject vmapped(const Subject& f, const Examples& batch) {
  return vmap(f, {.in_axes = ir::each(batch.axes, [](int axis) {
                    return axis == kShared ? MappedAxis(none) : MappedAxis(axis);
                  })});
}

Subject scanned(const Subject& f, const Examples& batch) {
  return [f, batch](const Arrays& whole) {
    return ir::scan(batch.size, {}, batch.mapped(whole),
                    [&](const Arrays& slices) { return f(batch.one(whole, slices)); });
  };
}

/// Makes the forms of a function, each compiled and checked against what vmap gives.
class Contest {
 public:
  Contest(const Subject& f, const Examples& batch, std::optional<double> tolerance)
      : batch_(batch), tolerance_(tolerance) {
    const auto batched = jit(vmapped(f, batch));
    expected_ = batched(batch.arguments);
    forms_.emplace_back([batched, &batch] { std::ignore = batched(batch.arguments); });
  }

  void add_loop(const Subject& f) {
    const auto single = jit(f);
    std::vector<Arrays> examples = separate(batch_);
    for (std::int64_t i = 0; i < batch_.size; ++i) {
      check(ir::cat("the loop, at example ", i), single(examples[i]), rows_at(expected_, i));
    }
    forms_.emplace_back([single, examples = std::move(examples)] {
      for (const Arrays& example : examples) std::ignore = single(example);
    });
  }

  void add_batched(const char* name, const Subject& f) {
    const auto batched = jit(f);
    check(name, batched(batch_.arguments), expected_);
    forms_.emplace_back([batched, &batch = batch_] { std::ignore = batched(batch.arguments); });
  }

  const std::vector<Form>& forms() const { return forms_; }

 private:
  void check(const std::string& name, const Arrays& got, const Arrays& want) const {
    if (got.size() != want.size()) {
      ir::fail(name, " returns ", counted(ir::count(got), "array"), ", but vmap returns ",
               want.size(), ".\n  Return the same tree from both functions.");
    }
    if (const testing::Report report = compare_results(name, got, want, tolerance_); !report) {
      ir::fail("vmap disagrees with ", report.failure,
               ".\n  If that is only rounding, give a larger tolerance.");
    }
  }

  const Examples& batch_;
  std::optional<double> tolerance_;
  Arrays expected_;
  std::vector<Form> forms_;
};

/// The mean of as many calls as fill `budget` seconds. The clock is read ever less often.
double seconds_per_call(const Form& form, double budget) {
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t calls = 0;;) {
    for (const std::int64_t until = calls + calls / 4 + 1; calls < until; ++calls) form();
    synchronize(default_device());
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (elapsed.count() >= budget) return elapsed.count() / static_cast<double>(calls);
  }
}

/// The forms take turns, so that a change in the machine's speed affects them alike.
std::vector<double> median_seconds(const std::vector<Form>& forms, double budget) {
  std::vector<std::vector<double>> samples(forms.size());
  for (int round = 0; round < kRounds; ++round) {
    for (int i = 0; i < ir::count(forms); ++i) {
      samples[i].push_back(seconds_per_call(forms[i], budget / kRounds));
    }
  }
  return ir::each(samples, [](std::vector<double> times) {
    std::ranges::sort(times);
    return times[kRounds / 2];
  });
}

VmapTimes time_forms(detail::FlatCall& example, detail::FlatCall* by_hand,
                     const TimeVmapOptions& options) {
  if (ir::is_tracing()) ir::fail("nothing runs during a trace.\n  Call it outside any transform.");
  if (!std::isfinite(options.seconds) || options.seconds < 0) {
    ir::fail("seconds is ", options.seconds, ".\n  Give a finite time, of 0 or more.");
  }
  // An example that is all scalars would not say where to run.
  const DeviceScope device(ir::device_for(example, {}));
  Examples batch{example.arguments, transforms::input_axes(example, options.in_axes)};
  batch.size = transforms::batch_size(example, batch.axes, std::nullopt);
  ir::Types types = ir::types_of(batch.arguments);
  for (int i = 0; i < ir::count(types); ++i) {
    if (batch.is_mapped(i)) types[i].shape = ir::erased(types[i].shape, batch.axes[i]);
  }
  const Subject f = subject_of(example, types);

  Contest contest(f, batch, options.tolerance);
  contest.add_loop(f);
  contest.add_batched("the scan", scanned(f, batch));
  if (by_hand != nullptr) {
    contest.add_batched("the hand-batched form",
                        subject_of(*by_hand, ir::types_of(batch.arguments)));
  }
  const std::vector<double> seconds = median_seconds(contest.forms(), options.seconds);
  return {batch.size, seconds[0], seconds[1], seconds[2],
          by_hand != nullptr ? std::optional(seconds[3]) : std::nullopt};
}

}  // namespace
}  // namespace weft::library

namespace weft {

VmapTimes detail::run_time_vmap(FlatCall& example, FlatCall* by_hand,
                                const TimeVmapOptions& options, Location where) {
  const ir::OpScope scope("time_vmap", where);
  return library::time_forms(example, by_hand, options);
}

std::string to_string(const VmapTimes& times) {
  std::vector<std::vector<std::string>> rows = {
      {"time", "over vmap's", "for " + backends::counted(times.batch_size, "example")}};
  const auto add = [&](const char* name, double seconds) {
    rows.push_back({backends::seconds_text(seconds),
                    backends::with_decimals(seconds / times.vmap, 2) + "x", name});
  };
  add("vmap", times.vmap);
  add("C++ loop", times.loop);
  add("scan", times.scan);
  if (times.by_hand) add("batched by hand", *times.by_hand);
  return backends::table_text(rows, /*numeric_columns=*/2);
}

std::ostream& operator<<(std::ostream& out, const VmapTimes& times) {
  return out << to_string(times);
}

}  // namespace weft
