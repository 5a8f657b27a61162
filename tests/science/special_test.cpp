#include <weft/testing.h>
#include <weft/weft.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>
#include <string>
#include <tuple>

#include "tests/science/stored.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/cuda.h"
#include "tests/support/files.h"

namespace weft::test {
namespace {

struct Function {
  std::function<Array(const Arrays&)> f;
  /// In units in the last place, for f32 and for f64.
  double narrow_bound, wide_bound;
};

Function unary(Array (*f)(const Operand&), double bound) {
  return {[f](const Arrays& x) { return f(x[0]); }, bound, bound};
}

const std::map<std::string, Function>& functions() {
  static const std::map<std::string, Function> all = {
      {"lgamma", unary(lgamma, 4)},
      {"lgamma_negative", unary(lgamma, 8)},
      {"digamma", unary(digamma, 4)},
      {"digamma_negative", unary(digamma, 8)},
      {"polygamma1", {[](const Arrays& x) { return polygamma(1, x[0]); }, 8, 8}},
      {"polygamma3", {[](const Arrays& x) { return polygamma(3, x[0]); }, 1, 16}},
      {"erfc", unary(erfc, 8)},
      {"erfcx", unary(erfcx, 8)},
      {"ndtr", unary(ndtr, 8)},
      {"log_ndtr", unary(log_ndtr, 8)},
      {"ndtri", unary(ndtri, 5)},
      {"logit", unary(logit, 3)},
      {"i0e", unary(i0e, 8)},
      {"i1e", unary(i1e, 8)},
      {"asinh", unary(asinh, 3)},
      {"acosh", unary(acosh, 3)},
      {"atanh", unary(atanh, 3)},
      {"gammainc", {[](const Arrays& x) { return gammainc(x[0], x[1]); }, 1, 500}},
      {"gammaincc", {[](const Arrays& x) { return gammaincc(x[0], x[1]); }, 1, 500}},
      {"betainc", {[](const Arrays& x) { return betainc(x[0], x[1], x[2]); }, 1, 500}}};
  return all;
}

/// Near the zeros on the negative axis, the unit is that of 1.
double worst_error(const Stored& stored) {
  const Array result = jit(functions().at(stored.op).f)(stored.operands);
  const bool is_narrow = result.dtype() == f32;
  const double least = stored.op.ends_with("negative") ? 1 : is_narrow ? 0x1p-126 : 0x1p-1022;
  const auto got = result.to_vector<double>();
  const auto want = stored.want.to_vector<double>();
  double worst = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const int exponent = std::ilogb(std::max(std::fabs(want[i]), least));
    const double error = std::ldexp(std::fabs(got[i] - want[i]), (is_narrow ? 23 : 52) - exponent);
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  return worst;
}

void check_errors() {
  const std::vector<Stored> cases = stored_cases(load_npz(fixture("special.npz")));
  CHECK(cases.size() == 2 * functions().size());
  for (const Stored& stored : cases) {
    const Function& function = functions().at(stored.op);
    const double error = worst_error(stored);
    std::cout << stored.name << ' ' << error << " ULP\n";
    CHECK(error <=
          (stored.operands[0].dtype() == f32 ? function.narrow_bound : function.wide_bound));
  }
}

TEST_CASE("special functions give mpmath's values, far into their tails", "[accuracy]") {
  check_errors();
}

TEST_CASE("special functions give mpmath's values on a GPU", "[cuda]") {
  const DeviceScope scope(cuda_device());
  check_errors();
}

TEST_CASE("special functions have SciPy's values at poles, ends and outside their domains") {
  const DType dtype = GENERATE(f32, f64);
  constexpr double kInf = INFINITY;
  constexpr double kNan = NAN;
  const auto all = [&](const std::vector<double>& x) { return array(x).astype(dtype); };
  const Array ends = all({-kInf, 0, kInf, kNan});
  CHECK(close(lgamma(all({0, -3, 1, 2, kInf, kNan})), all({kInf, kInf, 0, 0, kInf, kNan}), 0));
  CHECK(close(digamma(all({0, -3, kInf, kNan})), all({-kInf, kNan, kInf, kNan})));
  CHECK(close(polygamma(1, all({0, -3, kInf})), all({kInf, kInf, 0})));
  CHECK(close(erfc(ends), all({2, 1, 0, kNan})));
  CHECK(close(erfcx(ends), all({kInf, 1, 0, kNan})));
  CHECK(close(ndtr(ends), all({0, 0.5, 1, kNan})));
  CHECK(close(log_ndtr(ends), all({-kInf, -std::log(2), 0, kNan})));
  CHECK(close(i0e(ends), all({0, 1, 0, kNan})));
  CHECK(close(i1e(ends), all({0, 0, 0, kNan}), 0));
  for (const auto f : {ndtri, logit}) {
    CHECK(close(f(all({-1, 0, 0.5, 1, 2})), all({kNan, -kInf, 0, kInf, kNan}), 0));
  }
  CHECK(close(gammainc(2, ends), all({kNan, 0, 1, kNan}), 0));
  CHECK(close(gammaincc(all({-1, 0, kInf}), 2), all({kNan, 0, 1}), 0));
  CHECK(close(betainc(2, 3, all({-1, 0, 1, kNan})), all({kNan, 0, 1, kNan}), 0));
  CHECK(close(xlogy(all({0, 0, 2}), all({0, kNan, 0})), all({0, kNan, -kInf})));
  CHECK(close(xlog1py(all({0, 2}), all({-1, 1})), all({0, std::log(4)})));
  CHECK(close(lgamma(full({}, 100, bf16)), full({}, std::lgamma(100), bf16), 0));
  CHECK_THROWS_WITH(polygamma(-1, ends), WEFT_CONTAINS("order"));
}

TEST_CASE("special functions pass the testing kit") {
  for (const auto& [name, function] : functions()) {
    CAPTURE(name);
    const Array inside = array({0.02, 0.3, 0.6});
    const Array positive = array({0.4, 2.5, 11.0});
    Arrays at{name == "ndtri" || name == "logit" || name == "atanh" ? inside
              : name == "acosh"                                     ? positive + 2
              : name.ends_with("negative")                          ? -0.93 * positive
                                                                    : positive};
    if (name.find("inc") != std::string::npos) at.push_back(array({0.7, 3.5, 6.0}));
    if (name == "betainc") at.push_back(inside);
    CHECK(testing::check_grads(function.f, std::tuple{at}));
    CHECK(testing::check_backends(function.f, std::tuple{at}));
  }
  const auto f = [](const Array& a, const Array& x) {
    return gammainc(a, x) + xlogy(a, lgamma(x + 3));
  };
  CHECK(testing::check_vmap(f, std::tuple{array({0.5, 4.0}), array({0.7, 2.0})}));
}

TEST_CASE("slopes do not overflow or cancel in the tails") {
  const auto slope = [](Array (*f)(const Operand&), double x) {
    return grad([&](const Array& v) { return f(v); })(full({}, x, f64)).item<double>();
  };
  const auto near = [](double x) { return Catch::Matchers::WithinRel(x, 1e-12); };
  CHECK_THAT(slope(log_ndtr, -1e8), near(1e8));
  CHECK_THAT(slope(erfcx, 1e8), near(-1e-16 * std::numbers::inv_sqrtpi));
  CHECK_THAT(slope(asinh, 1e200), near(1e-200));
  CHECK_THAT(slope(lgamma, 1e-200), near(-1e200));
  CHECK_THAT(slope(i1e, 0), near(0.5));
  CHECK(grad([](const Array& y) { return xlogy(0, y); })(0.0).item<double>() == 0);
}

}  // namespace
}  // namespace weft::test
