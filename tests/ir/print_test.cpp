// The expected texts are NumPy's.
#include <weft/function.h>
#include <weft/ops.h>
#include <weft/random.h>

#include <cmath>
#include <sstream>

#include "tests/support/catch.h"

namespace weft::test {
namespace {

TEST_CASE("a scalar prints the fewest digits that identify it") {
  CHECK(to_string(Array(0.1)) == "0.1");
  CHECK(to_string(Array(2.0)) == "2.0");
  CHECK(to_string(Array(1e-5)) == "1e-05");
  CHECK(to_string(full({}, 1.0 / 3, f64)) == "0.3333333333333333");
  CHECK(to_string(full({}, 1.0 / 3, f16)) == "0.3333");
  CHECK(to_string(complex(1, -2.5)) == "(1-2.5j)");
  CHECK(to_string(Array(true)) == "True");
}

TEST_CASE("elements share a notation and a width") {
  CHECK(to_string(array({1, -20, 3, 4}, {2, 2})) == "[[  1 -20]\n [  3   4]]");
  CHECK(to_string(array({1.0F, -2.25F, NAN})) == "[ 1.   -2.25   nan]");
  CHECK(to_string(array({1.5, 1e-120})) == "[1.5e+000 1.0e-120]");
  CHECK(to_string(array({true, false})) == "[ True False]");
  CHECK(to_string(complex(array({1, 2}), array({0.5, -1.0}))) == "[1.+0.5j 2.-1.j ]");
  CHECK(to_string(zeros({2, 1, 1}, i32)) == "[[[0]]\n\n [[0]]]");
  CHECK(to_string(zeros({2, 0})) == "[]");
}

TEST_CASE("long rows wrap, and large arrays show their edges") {
  CHECK(to_string(arange(26)) ==
        "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n 24 25]");
  CHECK(to_string(arange(1001)) == "[   0    1    2 ...  998  999 1000]");
  CHECK(to_string(zeros({1001, 1}, i32)) == "[[0]\n [0]\n [0]\n ...\n [0]\n [0]\n [0]]");
}

TEST_CASE("what has no numbers to show prints what it is") {
  std::ostringstream out;
  const auto show = [&](const Array& x) {
    out << x;
    return x;
  };
  trace(show, zeros({2, 3}));
  CHECK(out.str() == "Traced<f32[2,3]>");
  CHECK(to_string(random::key(7)) == "key(0,7)");
  CHECK(to_string(Array()) == "Array()");
}

}  // namespace
}  // namespace weft::test
