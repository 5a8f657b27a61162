// Addresses inside innermost loops. Bounds checks would hide their form, so they are off here.
#include <weft/weft.h>

#include <regex>
#include <string>

#include "runtime/src/settings/settings.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

TEST_CASE("loops find their elements at any stride, in either direction, from any start") {
  const runtime::OptionsScope scope({.threads = GENERATE(1, 3), .check_bounds = false});
  const Flat f = [](const Arrays& in) {
    const Array &x = in[0], &w = in[1];
    const auto step = [&](const Array& carry, const Array& t) {
      return std::pair{carry / 2 + x[t][7] - w[2 * t + 1][3], carry};
    };
    return Arrays{matmul(x, w), flip(x, 1) * x[Slice{{}, {}, -1}],
                  sum(w[Slice{1, {}, 3}] * w[Slice{2, {}, 3}], 0),
                  transpose(x)[Slice{5, 200}] + w[0][0],
                  scan(step, x[0][0], arange(150), {.reverse = true}).second};
  };
  const Arrays in = random_arrays({{f64, {171, 303}}, {f64, {303, 37}}}, 1);
  CHECK(close(jit(f)(in), jit(f, {.backend = Backend::kInterpreter})(in), 1e-12));
}

TEST_CASE("a product's terms are found by adding each factor's stride") {
  const runtime::OptionsScope scope({.threads = 1, .check_bounds = false});
  const Flat f = [](const Arrays& in) { return Arrays{matmul(in[0], in[1])}; };
  const std::string code = jit(f).compile(Arrays{zeros({24, 50}), zeros({50, 112})}).llvm_ir();
  CHECK(std::regex_search(code, std::regex(R"(add i64 %\d+, 448\n)")));
  CHECK(std::regex_search(code, std::regex(R"(add i64 %\d+, 4\n)")));
}

}  // namespace
}  // namespace weft::test
