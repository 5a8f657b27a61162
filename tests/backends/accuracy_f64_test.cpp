// The error of the inline f64 functions, against the C library's long doubles.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdio>
#include <numbers>
#include <random>
#include <vector>

#include "tests/support/catch.h"
#include "tests/support/elementwise_program.h"

namespace weft::test {
namespace {

using backends::IsaLimit;
using ir::ScalarOp;
using Doubles = std::vector<double>;
using Long = long double;

constexpr double kMaxUlps = 2;

/// Newton's method from below, on the logarithm of the complement where that has the digits.
Long erf_inv(Long x) {
  const Long size = std::fabs(x);
  if (!(size < 1)) return size == 1 ? x * HUGE_VALL : NAN;
  Long y = size < 0.5 ? size : std::sqrt(-std::log(1 - size));
  for (int step = 0; step < 7; ++step) {
    const Long slope = 2 * std::numbers::inv_sqrtpi_v<Long> * std::exp(-y * y);
    y -= size < 0.5 ? (std::erf(y) - size) / slope
                    : std::log((1 - size) / std::erfc(y)) * std::erfc(y) / slope;
  }
  return std::copysign(y, x);
}

struct Reference {
  ScalarOp op;
  Long (*exact)(Long x, Long y);
};

constexpr std::array<Reference, 13> kReferences = {{
    {ScalarOp::kExp, [](Long x, Long) { return std::exp(x); }},
    {ScalarOp::kExpm1, [](Long x, Long) { return std::expm1(x); }},
    {ScalarOp::kLog, [](Long x, Long) { return std::log(x); }},
    {ScalarOp::kLog1p, [](Long x, Long) { return std::log1p(x); }},
    {ScalarOp::kSin, [](Long x, Long) { return std::sin(x); }},
    {ScalarOp::kCos, [](Long x, Long) { return std::cos(x); }},
    {ScalarOp::kTan, [](Long x, Long) { return std::tan(x); }},
    {ScalarOp::kTanh, [](Long x, Long) { return std::tanh(x); }},
    {ScalarOp::kSigmoid, [](Long x, Long) { return 1 / (1 + std::exp(-x)); }},
    {ScalarOp::kErf, [](Long x, Long) { return std::erf(x); }},
    {ScalarOp::kErfInv, [](Long x, Long) { return erf_inv(x); }},
    {ScalarOp::kPow, [](Long x, Long y) { return std::pow(x, y); }},
    {ScalarOp::kAtan2, [](Long x, Long y) { return std::atan2(x, y); }},
}};

/// A wrong sign or a wrong NaN is infinitely far off.
double ulps_off(double actual, Long exact) {
  if (std::isnan(exact) || std::isnan(actual))
    return std::isnan(exact) && std::isnan(actual) ? 0 : HUGE_VAL;
  if (std::signbit(actual) != std::signbit(exact)) return HUGE_VAL;
  const Long size = std::fmin(std::fabs(exact), 0x1p1024L);
  const Long error = std::fabs(std::fmin(std::fabs(Long{actual}), 0x1p1024L) - size);
  return static_cast<double>(std::ldexp(error, 52 - std::max(std::ilogb(size), -1022)));
}

/// Every pair of the special values, and then seven kinds of sample.
std::array<Doubles, 2> arguments(ScalarOp op, int samples) {
  Doubles special;
  for (const double x :
       {0.0, 0x1p-1074, 0x1p-1022, 0x1p-54, 0.5, 0.625, 1 - 0x1p-53, 1.0, 2.0, 3.0, 45.553093477052,
        709.78, 709.79, 745.2, 0x1p20, 1.7e308, HUGE_VAL, std::nan("")}) {
    special.insert(special.end(), {x, -x});
  }
  Doubles xs, ys;
  for (const double x : special) {
    xs.insert(xs.end(), special.size(), x);
    ys.insert(ys.end(), special.begin(), special.end());
  }
  std::mt19937_64 bits(samples);
  const auto unit = [&] {
    return static_cast<double>(static_cast<std::int64_t>(bits())) * 0x1p-63;
  };
  for (int i = 0; i < samples; ++i) {
    const double near_one = std::copysign(1 - std::exp2(-53 * std::fabs(unit())), unit());
    const double near_zero_of_sine =
        std::round(std::exp2(20 * std::fabs(unit()))) * std::numbers::pi / 2;
    for (const double x : {std::bit_cast<double>(bits()), unit(), 8 * unit(), 750 * unit(),
                           unit() * std::exp2(60 * unit()), near_one, near_zero_of_sine}) {
      const double power = 1080 * unit() / std::log2(std::fabs(x));
      xs.push_back(x);
      ys.push_back(op != ScalarOp::kPow ? 4 * x * unit() : x < 0 ? std::round(power) : power);
    }
  }
  return {xs, ys};
}

Doubles apply(ScalarOp op, Doubles xs, Doubles ys, VectorUnit unit) {
  const std::vector<DType> operands(ir::info(op).arity, f64);
  const auto program = compile_elementwise(op, operands, f64, std::ssize(xs), unit);
  Doubles results(xs.size());
  operands.size() == 2 ? run_on(*program, xs, ys, results) : run_on(*program, xs, results);
  return results;
}

/// With FMA where the host has it, and without.
std::array<double, 2> worst_errors(const Reference& reference, int samples) {
  const auto [xs, ys] = arguments(reference.op, samples);
  const std::array results = {apply(reference.op, xs, ys, {IsaLimit::kNone, 8}),
                              apply(reference.op, xs, ys, {IsaLimit::kSse2, 2})};
  std::array<double, 2> worst{};
  for (std::size_t i = 0; i < xs.size(); ++i) {
    const Long exact = reference.exact(xs[i], ys[i]);
    for (int p = 0; p < 2; ++p) {
      const double ulps = ulps_off(results[p][i], exact);
      if (ulps > std::fmax(worst[p], kMaxUlps))
        UNSCOPED_INFO(ulps << " ULP at " << xs[i] << ", " << ys[i]);
      worst[p] = std::fmax(worst[p], ulps);
    }
  }
  return worst;
}

TEST_CASE("f64 functions are within 2 ULP") {
  for (const Reference& reference : kReferences) {
    INFO(ir::info(reference.op).name);
    CHECK(std::ranges::max(worst_errors(reference, 5000)) <= kMaxUlps);
  }
}

TEST_CASE("f64 functions are within 2 ULP on a dense sample", "[.accuracy]") {
  for (const Reference& reference : kReferences) {
    const auto [native, sse2] = worst_errors(reference, 300000);
    std::printf("| `%s` | %.2f | %.2f |\n", ir::info(reference.op).name, native, sse2);
    CHECK(std::max(native, sse2) <= kMaxUlps);
  }
}

TEST_CASE("a power that an f64 can hold comes out exactly") {
  const VectorUnit unit = {GENERATE(IsaLimit::kNone, IsaLimit::kSse2), 4};
  CHECK(apply(ScalarOp::kPow, {3, -3, 10, 0.5, 9, 7, 2, 2}, {2, 5, 22, -20, 0.5, 18, -1074, 1023},
              unit) == Doubles{9, -243, 1e22, 1048576, 3, 1628413597910449, 0x1p-1074, 0x1p1023});
}

}  // namespace
}  // namespace weft::test
