#include <weft/time_vmap.h>
#include <weft/weft.h>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft {
namespace {

using test::random_array;

Array project(const Array& w, const Array& x) { return matmul(w, x); }

/// The batch is the columns of the second.
std::tuple<Array, Array> arguments(std::int64_t batch) {
  return {random_array({f32, {3, 4}}, 1), random_array({f32, {4, batch}}, 2)};
}

TimeVmapOptions briefly() { return {.in_axes = {none, 1}, .seconds = 0}; }

TEST_CASE("time_vmap reports each form that it is given") {
  const std::int64_t batch = GENERATE(0, 1, 5);
  const auto by_hand = [](const Array& w, const Array& xs) { return transpose(matmul(w, xs)); };
  const VmapTimes all = time_vmap(project, by_hand, arguments(batch), briefly());
  CHECK(all.batch_size == batch);
  CHECK_THAT(to_string(all),
             WEFT_CONTAINS("C++ loop") && WEFT_CONTAINS("scan") && WEFT_CONTAINS("by hand"));

  const VmapTimes three = time_vmap(project, arguments(batch), briefly());
  CHECK(!three.by_hand);
  CHECK_THAT(to_string(three), !WEFT_CONTAINS("by hand"));
}

TEST_CASE("time_vmap refuses a hand-batched form that computes something else") {
  const auto doubled = [](const Array& w, const Array& xs) { return 2 * transpose(matmul(w, xs)); };
  CHECK_THROWS_WITH(
      time_vmap(project, doubled, arguments(5), briefly()),
      WEFT_CONTAINS("time_vmap_test.cpp") && WEFT_CONTAINS("hand-batched form: result 0"));
  CHECK_THROWS_WITH(time_vmap(project, project, arguments(5), briefly()),
                    WEFT_CONTAINS("f32[3,5]") && WEFT_CONTAINS("f32[5,3]"));
  const auto both = [](const Array& w, const Array& xs) { return std::pair{w, xs}; };
  CHECK_THROWS_WITH(time_vmap(project, both, arguments(5), briefly()), WEFT_CONTAINS("2 arrays"));
}

TEST_CASE("time_vmap explains bad options, and a call inside a trace") {
  CHECK_THROWS_WITH(time_vmap(project, arguments(5)), WEFT_CONTAINS("batch sizes differ"));
  CHECK_THROWS_WITH(time_vmap(project, arguments(5), {.seconds = -1}),
                    WEFT_CONTAINS("seconds is -1"));
  const auto inside = [](const Array& w, const Array& xs) {
    time_vmap(project, std::tuple{w, xs}, briefly());
    return w;
  };
  CHECK_THROWS_WITH(std::apply(jit(inside), arguments(5)), WEFT_CONTAINS("during a trace"));
}

}  // namespace
}  // namespace weft
