// The error of the inline f32 functions, against the C library's doubles.
#include <weft/weft.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <limits>
#include <numbers>

#include "backends/src/interpreter/special.h"
#include "runtime/src/settings/settings.h"
#include "tests/support/catch.h"
#include "tests/support/elementwise_program.h"

namespace weft::test {
namespace {

using backends::IsaLimit;
using ir::ScalarOp;
using Floats = std::vector<float>;

constexpr double kMaxUlps = 4;
constexpr int kBatch = 1 << 14;

struct Reference {
  ScalarOp op;
  double (*exact)(double x, double y);
};

constexpr std::array<Reference, 14> kReferences = {{
    {ScalarOp::kExp, [](double x, double) { return std::exp(x); }},
    {ScalarOp::kExpm1, [](double x, double) { return std::expm1(x); }},
    {ScalarOp::kLog, [](double x, double) { return std::log(x); }},
    {ScalarOp::kLog1p, [](double x, double) { return std::log1p(x); }},
    {ScalarOp::kSin, [](double x, double) { return std::sin(x); }},
    {ScalarOp::kCos, [](double x, double) { return std::cos(x); }},
    {ScalarOp::kTan, [](double x, double) { return std::tan(x); }},
    {ScalarOp::kTanh, [](double x, double) { return std::tanh(x); }},
    {ScalarOp::kSigmoid, [](double x, double) { return 1 / (1 + std::exp(-x)); }},
    {ScalarOp::kErf, [](double x, double) { return std::erf(x); }},
    {ScalarOp::kErfInv, [](double x, double) { return backends::interpreter::erf_inv(x); }},
    {ScalarOp::kRsqrt, [](double x, double) { return 1 / std::sqrt(x); }},
    {ScalarOp::kPow, [](double x, double y) { return std::pow(x, y); }},
    {ScalarOp::kAtan2, [](double x, double y) { return std::atan2(x, y); }},
}};

/// In units of the spacing of f32 at `exact`. A wrong sign or a wrong NaN is infinitely far off.
double ulps_off(float actual, double exact) {
  if (std::isnan(exact) || std::isnan(actual)) {
    return std::isnan(exact) && std::isnan(actual) ? 0 : HUGE_VAL;
  }
  if (std::signbit(actual) != std::signbit(exact)) return HUGE_VAL;
  const double size = std::fmin(std::fabs(exact), 0x1p128);  // where the next float would be
  const double error = std::fabs(std::fmin(std::fabs(actual), 0x1p128) - size);
  return std::ldexp(error, 23 - std::max(std::ilogb(size), -126));
}

/// A second operand that makes the result interesting: a power within range, a slope near 1.
float partner(ScalarOp op, float x) {
  const double spread = (std::bit_cast<std::uint32_t>(x) * 0x9e3779b1U) * 0x1p-31 - 1;
  if (op != ScalarOp::kPow) return static_cast<float>(x * 4 * spread);
  const auto y = static_cast<float>(150 * spread / std::log2(std::fabs(x)));
  return x < 0 ? std::round(y) : y;
}

Floats special_values() {
  Floats values;
  for (float x : {0.0F, 0x1p-126F, 0.1732868F, 0.3465736F, 0.996625F, 1.0F, 9.0F, 17.32868F,
                  87.33655F, 88.72284F, 103.9721F, 0x1p18F, 3.4028230e38F}) {
    for (int i = 0; i < 8; ++i) x = std::nextafter(x, 0.0F);
    for (int i = 0; i < 16; ++i, x = std::nextafter(x, HUGE_VALF)) {
      values.insert(values.end(), {x, -x});
    }
  }
  return values;
}

/// With FMA where the host has it, and without.
class ErrorMeter {
 public:
  explicit ErrorMeter(const Reference& reference) : reference_(reference) {
    const std::vector<DType> operands(ir::info(reference.op).arity, f32);
    for (const IsaLimit isa : {IsaLimit::kNone, IsaLimit::kSse2}) {
      programs_.push_back(compile_elementwise(reference.op, operands, f32, kBatch, {isa, 8}));
    }
  }

  void add(float x) {
    xs_.push_back(x);
    if (xs_.size() == kBatch) measure();
  }

  std::array<double, 2> worst() {
    xs_.resize(kBatch);
    measure();
    return worst_;
  }

 private:
  void measure() {
    const bool is_binary = ir::info(reference_.op).arity == 2;
    Floats ys(kBatch);
    for (int i = 0; is_binary && i < kBatch; ++i) ys[i] = partner(reference_.op, xs_[i]);
    std::array results = {Floats(kBatch), Floats(kBatch)};
    for (int p = 0; p < 2; ++p) {
      is_binary ? run_on(*programs_[p], xs_, ys, results[p])
                : run_on(*programs_[p], xs_, results[p]);
    }
    for (int i = 0; i < kBatch; ++i) {
      const double exact = reference_.exact(xs_[i], ys[i]);
      for (int p = 0; p < 2; ++p) worst_[p] = std::fmax(worst_[p], ulps_off(results[p][i], exact));
    }
    xs_.clear();
  }

  Reference reference_;
  std::vector<std::shared_ptr<const backends::Executable>> programs_;
  Floats xs_;
  std::array<double, 2> worst_{};
};

/// Takes every `step`-th bit pattern, and ten times as many where most arguments lie.
std::array<double, 2> worst_errors(const Reference& reference, std::uint32_t step) {
  ErrorMeter meter(reference);
  for (const float x : special_values()) meter.add(x);
  for (std::uint64_t bits = 0; bits <= 0xffffffff; bits += step) {
    meter.add(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  }
  for (auto bits = std::bit_cast<std::uint32_t>(0x1p-4F); std::bit_cast<float>(bits) < 16;
       bits += step / 10) {
    meter.add(std::bit_cast<float>(bits));
    meter.add(-std::bit_cast<float>(bits));
  }
  if (reference.op >= ScalarOp::kSin && reference.op <= ScalarOp::kTan) {
    for (int n = 1; n < 170000; ++n) meter.add(static_cast<float>(n * std::numbers::pi / 2));
  }
  return meter.worst();
}

struct Composite {
  const char* name;
  Array (*function)(const Operand&);
  double (*exact)(double);
};

constexpr std::array<Composite, 8> kComposites = {{
    {"log2", log2, std::log2},
    {"log10", log10, std::log10},
    {"sinh", sinh, std::sinh},
    {"cosh", cosh, std::cosh},
    {"asin", asin, std::asin},
    {"acos", acos, std::acos},
    {"atan", atan, std::atan},
    {"softplus", softplus,
     [](double x) { return std::fmax(x, 0) + std::log1p(std::exp(-std::fabs(x))); }},
}};

double worst_error(const Composite& composite, IsaLimit isa, std::uint32_t step) {
  Floats xs = special_values();
  for (std::uint64_t bits = 0; bits <= 0xffffffff; bits += step) {
    xs.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  }
  const runtime::OptionsScope scope({.isa = isa});
  const Floats results = jit(composite.function)(array(xs)).to_vector<float>();
  double worst = 0;
  for (std::size_t i = 0; i < xs.size(); ++i)
    worst = std::fmax(worst, ulps_off(results[i], composite.exact(xs[i])));
  return worst;
}

TEST_CASE("Composite f32 functions are within 4 ULP") {
  for (const Composite& composite : kComposites) {
    INFO(composite.name);
    for (const IsaLimit isa : {IsaLimit::kNone, IsaLimit::kSse2})
      CHECK(worst_error(composite, isa, 20011) <= kMaxUlps);
  }
}

TEST_CASE("Composite f32 functions are within 4 ULP on a dense sample", "[.accuracy]") {
  for (const Composite& composite : kComposites) {
    const double native = worst_error(composite, IsaLimit::kNone, 1009);
    const double sse2 = worst_error(composite, IsaLimit::kSse2, 1009);
    std::printf("| `%s` | %.2f | %.2f |\n", composite.name, native, sse2);
    CHECK(std::max(native, sse2) <= kMaxUlps);
  }
}

TEST_CASE("f32 functions are within 4 ULP") {
  for (const Reference& reference : kReferences) {
    INFO(ir::info(reference.op).name);
    for (const double ulps : worst_errors(reference, 20011)) CHECK(ulps <= kMaxUlps);
  }
}

TEST_CASE("f32 functions are within 4 ULP on a dense sample", "[.accuracy]") {
  for (const Reference& reference : kReferences) {
    const auto [native, sse2] = worst_errors(reference, 211);
    std::printf("| `%s` | %.2f | %.2f |\n", ir::info(reference.op).name, native, sse2);
    CHECK(std::max(native, sse2) <= kMaxUlps);
  }
}

Floats apply(ScalarOp op, Floats xs, VectorUnit unit) {
  Floats ys(xs.size());
  run_on(*compile_elementwise(op, {f32}, f32, std::ssize(xs), unit), xs, ys);
  return ys;
}

TEST_CASE("a lane's result depends on neither its neighbours nor the lane count") {
  const IsaLimit isa = GENERATE(IsaLimit::kNone, IsaLimit::kSse2);
  Floats xs;
  for (int i = 0; i < 1000; ++i) {
    // Lanes that take a slow path, beside lanes that do not.
    xs.insert(xs.end(), {0.001F * static_cast<float>(i), i % 5 == 0 ? 1e30F : 0.9999F});
  }
  for (const auto& [op, exact] : kReferences) {
    if (ir::info(op).arity != 1) continue;
    INFO(ir::info(op).name);
    const Floats alone = apply(op, xs, {isa, 1});
    const Floats together = apply(op, xs, {isa, 13});
    CHECK(std::memcmp(alone.data(), together.data(), xs.size() * sizeof(float)) == 0);
  }
}

TEST_CASE("bounded functions reach their bounds and never pass them") {
  const VectorUnit unit = {GENERATE(IsaLimit::kNone, IsaLimit::kSse2), 8};
  Floats xs = {HUGE_VALF};
  for (int i = 0; i < 100000; ++i) xs.push_back(0.0002F * static_cast<float>(i));
  for (const ScalarOp op : {ScalarOp::kTanh, ScalarOp::kSigmoid, ScalarOp::kErf}) {
    const Floats ys = apply(op, xs, unit);
    CHECK(ys.front() == 1);
    CHECK(*std::max_element(ys.begin(), ys.end()) == 1);
  }
  CHECK(apply(ScalarOp::kExp, {0}, unit) == Floats{1});
  CHECK(apply(ScalarOp::kCos, {0}, unit) == Floats{1});
  CHECK(apply(ScalarOp::kSigmoid, {0}, unit) == Floats{0.5});
}

TEST_CASE("a power that an f32 can hold comes out exactly") {
  Floats xs = {3, -3, 10, 0.5, 9, 7, 2};
  Floats ys = {2, 5, 10, -20, 0.5, 8, -149};
  Floats powers(xs.size());
  run_on(*compile_elementwise(ScalarOp::kPow, {f32, f32}, f32, 7, {IsaLimit::kNone, 4}), xs, ys,
         powers);
  CHECK(powers == Floats{9, -243, 1e10, 1048576, 3, 5764801, 0x1p-149});
}

}  // namespace
}  // namespace weft::test
