// Every smooth function of one number and its first two derivatives, in each float dtype and over
// all of its range, against closed forms in long double.
#include <weft/weft.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/catch.h"

namespace weft::test {
namespace {

using Wide = long double;
using Unary = std::function<Array(const Array&)>;
/// A value, its slope and its curvature.
using Jet = std::array<Wide, 3>;

constexpr Wide kInfinity = std::numeric_limits<Wide>::infinity();
constexpr Wide kPi = std::numbers::pi_v<Wide>;
/// The error allowed, in roundings of the result and of the argument.
constexpr int kRoundings = 12;

struct Subject {
  std::string name;
  Unary f;
  std::function<Jet(Wide)> reference;
  Wide low = -kInfinity;  // the domain, without its ends
  Wide high = kInfinity;
  bool from_output = false;  // in f32 and f64, the derivatives are accurate only beside 1
};

struct Limits {
  explicit Limits(DType dtype)
      : epsilon(std::ldexp(1.0L, dtype == f64   ? -52
                                 : dtype == f32 ? -23
                                 : dtype == f16 ? -10
                                                : -7)),
        top(dtype == f64   ? 1024
            : dtype == f16 ? 16
                           : 128) {}

  Wide smallest_normal() const { return std::ldexp(1.0L, 2 - top); }
  Wide beyond() const { return std::ldexp(1.0L, top); }

  Wide epsilon;
  int top;
};

Wide logistic(Wide x) { return 1 / (1 + std::exp(-x)); }

Jet logistic_jet(Wide x) {
  const Wide slope = logistic(x) * logistic(-x);
  return {logistic(x), slope, -slope * std::tanh(x / 2)};
}

Jet softplus_jet(Wide x) {
  return {std::max(x, 0.0L) + std::log1p(std::exp(-std::abs(x))), logistic(x), logistic_jet(x)[1]};
}

Jet times(Wide factor, const Jet& jet) {
  return {factor * jet[0], factor * jet[1], factor * jet[2]};
}

/// The jet of x * gate(x).
Jet gated(Wide x, const Jet& gate) {
  return {x * gate[0], gate[0] + x * gate[1], 2 * gate[1] + x * gate[2]};
}

Jet tanh_gelu_jet(Wide x) {
  const Wide c = 2 * std::sqrt(2 / kPi);
  const Wide a = 0.044715L;
  const Wide rate = c * (1 + 3 * a * x * x);
  const Jet s = logistic_jet(c * (x + a * x * x * x));
  return gated(x, {s[0], s[1] * rate, s[2] * rate * rate + s[1] * 6 * a * c * x});
}

Jet gelu_jet(Wide x) {
  const Wide density = std::exp(-x * x / 2) / std::sqrt(2 * kPi);
  return gated(x, {std::erfc(-x / std::sqrt(2.0L)) / 2, density, -x * density});
}

Jet log_jet(Wide x) { return {std::log(x), 1 / x, -1 / (x * x)}; }

Jet asin_jet(Wide x) {
  const Wide slope = 1 / std::sqrt((1 - x) * (1 + x));
  return {std::asin(x), slope, x * slope * slope * slope};
}

Subject power_subject(std::string name, Unary f, Wide n) {
  const auto reference = [n](Wide x) -> Jet {
    return {std::pow(x, n), n * std::pow(x, n - 1), n * (n - 1) * std::pow(x, n - 2)};
  };
  return {std::move(name), std::move(f), reference, 0};
}

/// Rows of two logits.
Array beside_zero(const Array& x) { return stack({x, zeros_like(x)}, -1); }
Array first_column(const Array& rows) { return rows[{ellipsis, 0}]; }

std::vector<Subject> primitives() {
  using X = const Array&;
  return {
      power_subject(
          "sqrt", [](X x) { return sqrt(x); }, 0.5),
      power_subject(
          "rsqrt", [](X x) { return rsqrt(x); }, -0.5),
      power_subject(
          "divide", [](X x) { return 1 / x; }, -1),
      power_subject(
          "power", [](X x) { return power(x, 2.5); }, 2.5),
      {"log", [](X x) { return log(x); }, log_jet, 0},
      {"log1p", [](X x) { return log1p(x); },
       [](Wide x) -> Jet { return {std::log1p(x), 1 / (1 + x), -1 / ((1 + x) * (1 + x))}; }, -1},
      {"expm1", [](X x) { return expm1(x); },
       [](Wide x) -> Jet { return {std::expm1(x), std::exp(x), std::exp(x)}; }},
      {"erf", [](X x) { return erf(x); },
       [](Wide x) -> Jet {
         const Wide slope = 2 / std::sqrt(kPi) * std::exp(-x * x);
         return {std::erf(x), slope, -2 * x * slope};
       }},
      {.name = "sigmoid",
       .f = [](X x) { return sigmoid(x); },
       .reference = logistic_jet,
       .from_output = true},
      {.name = "tanh",
       .f = [](X x) { return tanh(x); },
       .reference = [](Wide x) -> Jet {
         const Jet s = logistic_jet(2 * x);
         return {std::tanh(x), 4 * s[1], 8 * s[2]};
       },
       .from_output = true}};
}

std::vector<Subject> composites() {
  using X = const Array&;
  const auto loss_jet = [](Wide x) -> Jet {
    const Jet jet = softplus_jet(-x);
    return {jet[0], -jet[1], jet[2]};
  };
  return {
      {"log2", [](X x) { return log2(x); },
       [](Wide x) { return times(1 / std::log(2.0L), log_jet(x)); }, 0},
      {"log10", [](X x) { return log10(x); },
       [](Wide x) { return times(1 / std::log(10.0L), log_jet(x)); }, 0},
      {"sinh", [](X x) { return sinh(x); },
       [](Wide x) -> Jet { return {std::sinh(x), std::cosh(x), std::sinh(x)}; }},
      {"cosh", [](X x) { return cosh(x); },
       [](Wide x) -> Jet { return {std::cosh(x), std::sinh(x), std::cosh(x)}; }},
      {"asin", [](X x) { return asin(x); }, asin_jet, -1, 1},
      {"acos", [](X x) { return acos(x); },
       [](Wide x) -> Jet { return {std::acos(x), -asin_jet(x)[1], -asin_jet(x)[2]}; }, -1, 1},
      {"atan", [](X x) { return atan(x); },
       [](Wide x) -> Jet {
         const Wide slope = 1 / (1 + x * x);
         return {std::atan(x), slope, -2 * x * slope * slope};
       }},
      {"softplus", [](X x) { return softplus(x); }, softplus_jet},
      {"logaddexp", [](X x) { return logaddexp(x, 0); }, softplus_jet},
      {"silu", [](X x) { return silu(x); }, [](Wide x) { return gated(x, logistic_jet(x)); }},
      {"gelu", [](X x) { return gelu(x); }, tanh_gelu_jet},
      {"exact gelu", [](X x) { return gelu(x, false); }, gelu_jet},
      {"logsumexp", [](X x) { return logsumexp(beside_zero(x), -1); }, softplus_jet},
      {"log_softmax", [](X x) { return -first_column(log_softmax(beside_zero(x))); }, loss_jet},
      {"cross_entropy", [](X x) { return cross_entropy(beside_zero(x), zeros(x.shape(), i32)); },
       loss_jet},
      {"soft cross_entropy",
       [](X x) { return cross_entropy(beside_zero(x), beside_zero(ones_like(x))); }, loss_jet},
      // Its curvature changes sign at 0, between terms of ordinary size.
      {"softmax", [](X x) { return first_column(softmax(beside_zero(x))); }, logistic_jet, 0.25},
      {"softmax's tail", [](X x) { return first_column(softmax(beside_zero(x))); }, logistic_jet,
       -kInfinity, -0.25},
      {"var", [](X x) { return var(beside_zero(x), -1); },
       [](Wide x) -> Jet { return {x * x / 4, x / 2, 0.5}; }}};
}

/// Both signs of sizes from the least subnormal to the largest float, with more where functions
/// turn, saturate and overflow.
Array points(DType dtype) {
  const Limits limits(dtype);
  std::vector<double> sizes{0};
  const auto add = [&](Wide from, Wide to, int count) {
    for (int i = 0; i < count; ++i) {
      sizes.push_back(static_cast<double>(from * std::pow(to / from, (i + 0.5L) / count)));
    }
  };
  add(limits.smallest_normal() * limits.epsilon, limits.beyond(), 400);
  add(0.01, 800, 400);
  for (Wide gap = 0.5; gap > limits.epsilon; gap /= 4)
    sizes.push_back(static_cast<double>(1 - gap));
  return concatenate({array(sizes), -array(sizes)}).astype(dtype);
}

Unary forwards(const Unary& f) {
  return [f](const Array& x) { return jvp(f, x, ones_like(x)).second; };
}

Unary backwards(const Unary& f) {
  return grad([f](const Array& x) { return sum(f(x)); });
}

/// Whether `got` is the derivative of this order at some argument that rounds to about `x`.
bool is_accurate(const Subject& subject, DType dtype, int order, Wide x, Wide got) {
  const Limits limits(dtype);
  const Limits working(dtype == f64 ? f64 : f32);
  const Jet jet = subject.reference(x);
  const Wide want = jet.at(order);
  // At the edge of overflow either answer will do, and past it, a slope has no slope.
  if (order == 2 && std::abs(jet[1]) > limits.beyond() / 4) return true;
  if (std::abs(want) > 2 * limits.beyond()) return got == want * kInfinity;
  if (std::abs(want) > limits.beyond() / 4 && got == want * kInfinity) return true;
  const Wide nudged = subject.reference(x * (1 - kRoundings * working.epsilon)).at(order);
  Wide slack = std::abs(nudged - want) + std::abs(want) * kRoundings * working.epsilon +
               std::max(working.smallest_normal(), limits.smallest_normal() * limits.epsilon);
  if (limits.epsilon > working.epsilon) slack += std::abs(want) * limits.epsilon;
  if (subject.from_output && order > 0 && limits.epsilon == working.epsilon) {
    slack += kRoundings * working.epsilon;
  }
  return std::abs(got - want) <= slack;
}

void sweep(const Subject& subject, DType dtype) {
  const Unary& f = subject.f;
  const std::array<int, 5> orders{0, 1, 1, 2, 2};
  const auto all_orders = [&](const Array& x) {
    return std::vector{f(x), forwards(f)(x), backwards(f)(x), forwards(backwards(f))(x),
                       backwards(backwards(f))(x)};
  };
  const Array x = points(dtype);
  const std::vector<double> at = x.to_vector<double>();
  const std::vector<Array> results = jit(all_orders)(x);
  for (std::size_t way = 0; way < orders.size(); ++way) {
    const std::vector<double> got = results[way].to_vector<double>();
    for (std::size_t i = 0; i < at.size(); ++i) {
      const bool in_domain = at[i] > subject.low && at[i] < subject.high;
      if (!in_domain || is_accurate(subject, dtype, orders.at(way), at[i], got[i])) continue;
      FAIL_CHECK(subject.name << " in " << dtype << ", way " << way << ", at " << at[i] << ": got "
                              << got[i] << ", want "
                              << subject.reference(at[i]).at(orders.at(way)));
      break;
    }
  }
}

TEST_CASE("primitives and their first two derivatives are accurate over the whole range") {
  const DType dtype = GENERATE(f16, bf16, f32, f64);
  for (const Subject& subject : primitives()) sweep(subject, dtype);
}

TEST_CASE("composites and their first two derivatives are accurate over the whole range") {
  const DType dtype = GENERATE(f16, bf16, f32, f64);
  for (const Subject& subject : composites()) sweep(subject, dtype);
}

}  // namespace
}  // namespace weft::test
