// A large carry that is only sliced and updated costs time and memory linear in the steps, however
// loops, branches, views and transforms nest around it.
#include <weft/weft.h>

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "backends/src/cpu/pipeline.h"
#include "backends/src/lower/nest_plan.h"
#include "backends/src/plan/assign_buffers.h"
#include "backends/src/plan/steps.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/cuda.h"
#include "tests/support/nests.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

using backends::Block;

constexpr std::int64_t kLanes = 3;
constexpr std::int64_t kWidth = 4;

/// The rows are so many that no constant factor comes near their number.
constexpr std::int64_t kManyRows = 1 << 22;

using Recurrence = std::function<Array(const Array& x, const Array& lane)>;

// Each of these takes an x and a lane, and gives one array.

Flat with_gradient(const Flat& f) {
  return [f](const Arrays& in) {
    return Arrays{grad([&](const Array& x) { return sum(f({x, in[1]})[0]); })(in[0])};
  };
}

Flat with_tangent(const Flat& f) {
  return [f](const Arrays& in) {
    const Flat of_x = [&](const Arrays& x) { return f({x[0], in[1]}); };
    return jvp(of_x, Arrays{in[0]}, Arrays{ones_like(in[0])}).second;
  };
}

/// `transforms` has a letter for each, the outermost first: grad, jvp, vmap or checked.
Flat transformed(const Recurrence& f, const std::string& transforms) {
  if (transforms.empty()) return [f](const Arrays& in) { return Arrays{f(in[0], in[1])}; };
  const Flat inner = transformed(f, transforms.substr(1));
  if (transforms[0] == 'g') return with_gradient(inner);
  if (transforms[0] == 'j') return with_tangent(inner);
  return transforms[0] == 'v' ? Flat(vmap(inner)) : Flat(checked(inner));
}

bool has(const std::string& transforms, char letter) {
  return transforms.find(letter) != std::string::npos;
}

Arrays arguments(const std::string& transforms) {
  if (!has(transforms, 'v')) return {random_array({f64, {kWidth}}, 1, 0.1, 0.6), full({}, 1, i32)};
  return {random_array({f64, {kLanes, kWidth}}, 1, 0.1, 0.6), arange(kLanes)};
}

Comparison matches_unrolled(const Nest& nest, const std::string& transforms,
                            Device device = Device::cpu()) {
  const Arrays in = arguments(transforms);
  const auto order = std::ranges::count(transforms, 'g') + std::ranges::count(transforms, 'j');
  const std::vector<double> x = in[0].to_vector<double>();
  const std::vector<int> lanes = in[1].to_vector<int>();
  std::vector<double> terms(x.size());
  for (int k = 0; k < ir::count(x); ++k) terms[k] = nest.unrolled(x[k], lanes[k / kWidth])[order];
  const Array want = array(terms).reshape(in[0].shape());
  const Array got =
      to_device(jit(transformed(nest, transforms))(to_device(in, device))[0], Device::cpu());
  return close(got, has(transforms, 'g') ? want : sum(want, -1), 1e-9);
}

/// Counts the points of the kernels that a plan runs.
class Work {
 public:
  Work(const backends::NestPlan& plan, std::int64_t rows) : plan_(plan), rows_(rows) {}

  /// `runs` is how often the block does.
  double of(const Block& block, double runs = 1, bool in_branch = false) const {
    double total = 0;
    for (const backends::Step& step : block) {
      if (const auto* launch = std::get_if<backends::Launch>(&step.action)) {
        total += runs * points(plan_.nests[launch->kernel], in_branch);
      }
      const bool branches = std::holds_alternative<backends::Branch>(step.action);
      for (const Block* inner : blocks_of(step)) {
        total += of(*inner, runs * trips(step, runs), in_branch || branches);
      }
    }
    return total;
  }

 private:
  /// `checked` goes through all the marks of an array only in a branch that a fault takes.
  static double points(const backends::FlatNest& nest, bool in_branch) {
    const DType stored = nest.nodes[nest.stores[0].target].dtype;
    if (in_branch && (stored == u64 || stored == i64)) return 1;
    std::int64_t terms = 1;
    for (const int sum : nest.reductions) terms += Type{u8, nest.nodes[sum].extents}.size();
    return static_cast<double>(Type{u8, nest.shape}.size() * terms);
  }

  /// The outermost while loop has a trip for each row, or for each block of them.
  double trips(const backends::Step& step, double runs) const {
    if (const auto* loop = std::get_if<backends::Loop>(&step.action)) return loop->trips;
    const auto* loop = std::get_if<backends::While>(&step.action);
    if (loop == nullptr) return 1;
    const bool is_inner = runs > static_cast<double>(rows_) / 1000;
    return is_inner || has_block(loop->body) ? 2 : static_cast<double>(rows_);
  }

  bool has_block(const Block& block) const {
    return std::ranges::any_of(block, [&](const backends::Step& step) {
      if (std::holds_alternative<backends::While>(step.action)) return false;
      const auto* loop = std::get_if<backends::Loop>(&step.action);
      return (loop != nullptr && !loop->independent && loop->trips > rows_ / 1000) ||
             std::ranges::any_of(blocks_of(step), [&](const Block* b) { return has_block(*b); });
    });
  }

  const backends::NestPlan& plan_;
  std::int64_t rows_;
};

backends::NestPlan plan_of(const Recurrence& f, const std::string& transforms) {
  const ir::GraphPtr graph =
      ir::trace(ir::types_of(arguments(transforms)), transformed(f, transforms)).graph;
  backends::NestPlan plan =
      backends::form_nests(*backends::cpu::optimize(graph), {}, {32, 16, true}, {});
  backends::assign_buffers(plan.plan, {});
  return plan;
}

void check_is_linear(const Recurrence& f, const std::string& transforms) {
  constexpr double kElements = kManyRows * kWidth * kLanes;
  const backends::NestPlan plan = plan_of(f, transforms);
  INFO(transforms);
  CHECK(Work(plan, kManyRows).of(plan.plan.main) / kElements < 50'000);
  CHECK(plan.plan.arena_bytes / kElements < 50'000);
}

void check_values(const std::vector<Layer>& layers, const std::string& transforms) {
  const Nest nest{layers, 90};
  INFO(transforms << ": " << nest.name());
  CHECK(matches_unrolled(nest, transforms));
}

/// A step from a carry, x, the row's number and a number of trips that differs between lanes.
using Step = std::function<Arrays(const Arrays&, const Array& x, const Array& i, const Array& n)>;

/// Runs a step over two large carries, which start from x, and adds up all that it gives.
Recurrence over_rows(const Step& step, std::int64_t rows, bool by_while) {
  return [=](const Array& x, const Array& lane) {
    const Arrays init = {broadcast_to(x, {rows, kWidth}), full({2, rows, 1}, 0.5, f64)};
    const auto advance = [&](const Array& i, const Arrays& carry) {
      return step(carry, x, i, (i + lane) % 3);
    };
    if (by_while) {
      const Arrays last = fori_loop(1, rows - lane, advance, init);
      return sum(last[0]) + sum(last[1]);
    }
    const auto with_y = [&](const Arrays& carry, const Arrays& xs) {
      const Arrays next = step(carry, x * xs[1], xs[0], (xs[0] + lane) % 3);
      return std::pair{next, next[0][xs[0]] * carry[0][xs[0]]};
    };
    const auto [last, ys] =
        scan(with_y, init, Arrays{arange(1, rows), cos(broadcast_to(x, {rows - 1, kWidth}))},
             {.reverse = true});
    return sum(last[0]) + sum(last[1]) + sum(ys);
  };
}

Array advanced(const Array& rows, const Array& x, const Array& i) {
  return set_at(rows, {i}, sin(rows[i - 1] * x));
}

std::vector<std::pair<std::string, Step>> other_steps() {
  const auto repeat = [](const Array& n, const Flat& f, const Arrays& c) {
    return fori_loop(0, n, [&](const Array&, const Arrays& own) { return f(own); }, c);
  };
  return {
      {"two carries, one added to and read through a slice",
       [=](const Arrays& c, const Array& x, const Array& i, const Array& n) {
         return repeat(
             n,
             [&](const Arrays& s) {
               return Arrays{advanced(s[0], x * s[1][1][i - 1], i),
                             add_at(s[1], {1, i}, mean(s[0][i]))};
             },
             c);
       }},
      {"a test that reads the carry",
       [=](const Arrays& c, const Array& x, const Array& i, const Array& n) {
         const auto test = [&](const Arrays& s) { return s[1] < n && s[0][i][0] < 2; };
         const auto step = [&](const Arrays& s) { return Arrays{advanced(s[0], x, i), s[1] + 1}; };
         return Arrays{while_loop(test, step, Arrays{c[0], zeros({}, i32)})[0], c[1]};
       }},
      {"three branches, two of which update",
       [=](const Arrays& c, const Array& x, const Array& i, const Array& n) {
         const std::vector<Flat> branches = {
             [&](const Arrays& s) { return Arrays{s[0], set_at(s[1], {0, i}, mean(s[0][i - 1]))}; },
             [&](const Arrays& s) { return s; },
             [&](const Arrays& s) {
               return repeat(
                   n, [&](const Arrays& r) { return Arrays{advanced(r[0], x, i), r[1]}; }, s);
             }};
         return switch_(n, branches, c);
       }},
      {"a read of the old carry after the update",
       [=](const Arrays& c, const Array& x, const Array& i, const Array& n) {
         const Arrays next =
             repeat(n, [&](const Arrays& s) { return Arrays{advanced(s[0], x, i)}; }, {c[0]});
         return Arrays{next[0], set_at(c[1], {0, i}, transpose(c[0])[0][i])};
       }},
      {"loops in a row, over views that add and move axes",
       [=](const Arrays& c, const Array& x, const Array& i, const Array& n) {
         const Flat there = [&](const Arrays& s) {
           return Arrays{expand_dims(advanced(squeeze(s[0], 1), x, i), 1)};
         };
         const Flat moved = [&](const Arrays& s) {
           return Arrays{set_at(s[0], {i}, s[0][i - 1] * mean(x))};
         };
         const Arrays first = repeat(n, there, {expand_dims(c[0], 1)});
         return Arrays{repeat(2 - n, there, first)[0].reshape(c[0].shape()),
                       swapaxes(repeat(n, moved, {swapaxes(c[1], 0, 1)})[0], 0, 1)};
       }},
      {"a read behind stop_gradient, and a named carry",
       [=](const Arrays& c, const Array& x, const Array& i, const Array& n) {
         const Array fixed = stop_gradient(c[0]);
         const Arrays h =
             repeat(n, [&](const Arrays& s) { return Arrays{sin(s[0] + fixed[i - 1])}; }, {x});
         return Arrays{advanced(c[0], h[0], i), c[1]};
       }},
      {"a custom pullback on a row",
       [=](const Arrays& c, const Array& x, const Array& i, const Array& n) {
         const auto twice = custom_vjp([](const Array& y) { return 2 * y; },
                                       [](const Array& y) { return std::pair{2 * y, none}; },
                                       [](None, const Array& ct) { return 2 * ct; });
         return repeat(
             n, [&](const Arrays& s) { return Arrays{advanced(s[0], twice(x), i), s[1]}; }, c);
       }},
      {"an inner scan that only reads",
       [=](const Arrays& c, const Array& x, const Array& i, const Array& /*n*/) {
         const auto read = [&](const Array& j, const Array& h) { return sin(c[0][i - j] * h); };
         const Array h = fori_loop(0, 3, read, x);
         const ForiOptions pieces{.checkpoint = Checkpoint::every(2)};
         return Arrays{
             set_at(c[0], {i}, fori_loop(0, 4, read, fori_loop(0, 2, remat(read), h), pieces)),
             c[1]};
       }},
      {"an inner vmap in chunks that only reads",
       [=](const Arrays& c, const Array& x, const Array& i, const Array& /*n*/) {
         const auto read = [&](const Array& j) { return sin(c[0][i - j] * x); };
         return Arrays{set_at(c[0], {i}, mean(vmap(read, {.chunk_size = 2})(arange(4)), 0)), c[1]};
       }},
      {"an assertion",
       [=](const Arrays& c, const Array& x, const Array& i, const Array& n) {
         return repeat(
             n,
             [&](const Arrays& s) {
               assert_that(s[0][i][0] < 100, "diverged");
               return Arrays{advanced(s[0], x, i), s[1]};
             },
             c);
       }},
  };
}

/// A custom rule is given zeros in idle lanes, so one that is given the whole carry costs all of
/// it.
bool masks_custom_rule(const std::vector<Layer>& layers, const std::string& transforms) {
  return ir::contains(layers, Layer::kCustom) && has(transforms, 'v');
}

/// Calls `check` on `count` of the nestings, spread evenly, with the transforms taking turns.
void sample(int depth, std::int64_t count, const std::vector<std::string>& transforms,
            const std::function<void(const std::vector<Layer>&, const std::string&)>& check) {
  constexpr std::int64_t kPrime = 7919;
  for (std::int64_t k = 0; k < count; ++k) {
    check(nesting(depth, k * kPrime % count_nestings(depth)), transforms[k % transforms.size()]);
  }
}

void check_plan(const std::vector<Layer>& layers, const std::string& transforms) {
  if (masks_custom_rule(layers, transforms)) return;
  const Nest nest{layers, kManyRows};
  INFO(nest.name());
  check_is_linear(nest, transforms);
}

TEST_CASE("no nesting makes a loop go through all of a carry that it only slices and updates") {
  sample(1, count_nestings(1), {"g"}, check_plan);
  sample(1, count_nestings(1), {"v"}, check_plan);
  sample(2, 55, {"", "j", "vg", "gv", "c"}, check_plan);
  sample(3, 28, {"g", "v", "vg", "gv", "vc", "gc", "cg"}, check_plan);
  sample(1, 5, {"gg", "jg"}, check_plan);
}

TEST_CASE("nested loops over a large carry give what unrolled ones do") {
  sample(1, 20, {"g", "v", "vg", "gv", "c"}, check_values);
  sample(3, 14, {"g", "v", "vg", "gv", "j", "cv", "gc"}, check_values);
  check_values({Layer::kScan, Layer::kWhile}, "gg");
  check_values({Layer::kWhile, Layer::kReadingWhile}, "jg");
}

TEST_CASE("nested loops over a large carry give the same on a GPU", "[cuda]") {
  const Device device = cuda_device();
  CHECK(
      matches_unrolled({{Layer::kScan, Layer::kRavelOfTranspose, Layer::kWhile}, 40}, "g", device));
  CHECK(matches_unrolled({{Layer::kWhile, Layer::kRavel, Layer::kCond}, 40}, "v", device));
}

TEST_CASE("every nesting of three layers is linear and right", "[.][long-nests]") {
  for (const std::string transforms : {"", "j", "g", "v", "vg", "gv", "c", "vc", "gc", "cg"}) {
    sample(2, count_nestings(2), {transforms}, check_plan);
    sample(2, count_nestings(2), {transforms}, check_values);
  }
}

TEST_CASE("steps of other shapes stay linear, and have the derivative that forward mode gives") {
  bool by_while = false;
  for (const auto& [name, step] : other_steps()) {
    INFO(name);
    check_is_linear(over_rows(step, kManyRows, false), "g");
    check_is_linear(over_rows(step, kManyRows, true), "gv");
    const Recurrence f = over_rows(step, 90, by_while = !by_while);
    const Arrays in = arguments("");
    CHECK(close(sum(jit(transformed(f, "g"))(in)[0]), jit(transformed(f, "j"))(in)[0], 1e-9));
  }
}

TEST_CASE("a layer that is taken out of a carry, updated and put back costs only its update") {
  const Step step = [](const Arrays& c, const Array& x, const Array& i, const Array& /*n*/) {
    const Array fixed = set_at(c[1], {1}, advanced(c[1][1], mean(x), i));
    const auto layer = [&](const Array& k, const Array& cache) {
      return set_at(cache, {k}, advanced(cache[k], x[k % 2], i));
    };
    return Arrays{c[0], fori_loop(0, 3, layer, fixed)};  // the third is out of range
  };
  for (const char* transforms : {"", "g", "v", "gv"}) {
    check_is_linear(over_rows(step, kManyRows, false), transforms);
  }
  const Flat f = transformed(over_rows(step, 90, false), "v");
  const Arrays in = arguments("v");
  CHECK(close(jit(f)(in), jit(f, {.backend = Backend::kInterpreter})(in), 1e-12));
}

TEST_CASE("lanes that meet inside nested loops meet in the same trips of the gradient") {
  const Step step = [](const Arrays& c, const Array& x, const Array& i, const Array& n) {
    const auto trip = [&](const Array& /*j*/, const Array& rows) {
      return advanced(rows, psum(x * rows[i], "lanes"), i);
    };
    return Arrays{fori_loop(0, n, trip, c[0]), c[1]};
  };
  const auto over_lanes = [](const Flat& f) -> Flat { return vmap(f, {.axis_name = "lanes"}); };
  for (const bool by_while : {false, true}) {
    const Flat f = transformed(over_rows(step, 90, by_while), "");
    const Arrays in = arguments("v");
    CHECK(
        close(jit(over_lanes(with_gradient(f)))(in), jit(with_gradient(over_lanes(f)))(in), 1e-9));
    const Flat large = over_lanes(transformed(over_rows(step, kManyRows, by_while), "g"));
    check_is_linear(
        [&](const Array& x, const Array& /*lane*/) {
          return large({broadcast_to(x, {kLanes, kWidth}), arange(kLanes)})[0];
        },
        "");
  }
}

TEST_CASE("loops nested too deep for any exponential pass are planned") {
  constexpr int kDepth = 40;
  const std::function<Array(int, const Array&)> nest = [&](int depth, const Array& x) {
    const auto step = [&](const Array& /*i*/, const Array& y) { return nest(depth - 1, sin(y)); };
    return depth == 0 ? x : fori_loop(0, (sum(x) > 0).astype(i32), step, x);
  };
  const Recurrence f = [&](const Array& x, const Array& /*lane*/) { return nest(kDepth, x); };
  CHECK(plan_of(f, "v").nests.size() < 10 * kDepth);
}

}  // namespace
}  // namespace weft::test
