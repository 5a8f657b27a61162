#include <weft/control.h>
#include <weft/jit.h>
#include <weft/ops.h>

#include <functional>
#include <map>
#include <string>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft {
namespace {

using Arrays = std::vector<Array>;

Arrays rotate_thrice(const Arrays& x) {
  return fori_loop(
      0, 3, [](const Array&, const Arrays& c) { return Arrays{c[1], c[0] + c[1]}; }, x);
}

Arrays scan_rows(const Arrays& x) {
  const auto step = [&](const Array& h, const Array& row) {
    return std::pair{h + row, h * x[0][0]};
  };
  return {scan(step, x[1][0], x[0], {.reverse = true}).second, x[1]};
}

Arrays swap_if_positive(const Arrays& x) {
  const auto swap = [](const Arrays& y) { return Arrays{y[1], y[0]}; };
  return cond(sum(abs(x[0])) > 0, swap, rotate_thrice, x);
}

TEST_CASE("donation never changes a result, whatever still reads the donor") {
  const std::map<std::string, std::function<Arrays(const Arrays&)>> programs = {
      {"identity", [](const Arrays& x) { return x; }},
      {"swap", [](const Arrays& x) { return Arrays{x[1], x[0]}; }},
      {"one twice", [](const Arrays& x) { return Arrays{x[1], x[1], x[0]}; }},
      {"crossed", [](const Arrays& x) { return Arrays{x[0] + x[1], x[0] - x[1]}; }},
      {"views", [](const Arrays& x) { return Arrays{transpose(x[0]) + 1, flip(x[1], 0)}; }},
      {"own row", [](const Arrays& x) { return Arrays{x[0] - x[0][0], roll(x[1], 1, 1)}; }},
      {"product", [](const Arrays& x) { return Arrays{matmul(x[0], x[1]), matmul(x[1], x[1])}; }},
      {"softmax", [](const Arrays& x) { return Arrays{softmax(x[0], 0), softmax(x[1] + x[0])}; }},
      {"update", [](const Arrays& x) { return Arrays{scatter_set(x[0], 1, x[0][0]), x[0] * 2}; }},
      {"cumsum", [](const Arrays& x) { return Arrays{cumsum(x[0], 0), cumsum(x[1], 1)}; }},
      {"loop", rotate_thrice},
      {"scan", scan_rows},
      {"branch", swap_if_positive}};
  for (const auto& [name, f] : programs) {
    for (const std::int64_t n : {3, 150}) {
      INFO(name << " on " << n);
      const auto arguments = [n] { return test::random_arrays({{f32, {n, n}}, {f32, {n, n}}}, 1); };
      CHECK(test::close(jit(f, {.backend = Backend::kCompiled, .donate = {0}})(arguments()),
                        jit(f, {.backend = Backend::kInterpreter})(arguments()), 1e-4));
    }
  }
}

}  // namespace
}  // namespace weft
