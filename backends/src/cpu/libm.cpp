// The functions behind Opcode::kLibm.
#include <cmath>
#include <numbers>

#include "backends/src/cpu/runtime.h"

namespace weft::backends::cpu {
namespace {

/// Halley's method on erf, from Winitzki's approximation. That is good to three digits, and each
/// step triples them.
double erf_inv(double x) {
  const double size = std::fabs(x);
  if (!(size < 1)) return size == 1 ? x * INFINITY : NAN;
  constexpr double kSlopeAtZero = 2 * std::numbers::inv_sqrtpi;
  if (size < 1e-9) return x / kSlopeAtZero;

  constexpr double kShape = 0.147;
  const double w = -std::log1p(-size * size);
  const double b = 2 / (std::numbers::pi * kShape) - w / 2;
  double y = std::sqrt(w / kShape / (std::sqrt(b * b + w / kShape) + b));
  for (int step = 0; step < 3; ++step) {
    // Near 1 the digits that matter are those of the complement.
    const double excess = size < 0.5 ? std::erf(y) - size : (1 - size) - std::erfc(y);
    y -= excess / (kSlopeAtZero * std::exp(-y * y) + y * excess);
  }
  return std::copysign(y, x);
}

double evaluate(LibmFunction function, double x, double y) {
  switch (function) {
    case LibmFunction::kExp: return std::exp(x);
    case LibmFunction::kExpm1: return std::expm1(x);
    case LibmFunction::kLog: return std::log(x);
    case LibmFunction::kLog1p: return std::log1p(x);
    case LibmFunction::kSin: return std::sin(x);
    case LibmFunction::kCos: return std::cos(x);
    case LibmFunction::kTan: return std::tan(x);
    case LibmFunction::kTanh: return std::tanh(x);
    case LibmFunction::kErf: return std::erf(x);
    case LibmFunction::kErfInv: return erf_inv(x);
    case LibmFunction::kPow: return std::pow(x, y);
    case LibmFunction::kAtan2: return std::atan2(x, y);
    case LibmFunction::kFmod: return std::fmod(x, y);
  }
  return NAN;
}

}  // namespace

void call_libm(std::int64_t function, std::int64_t lanes, double* x, const double* y) noexcept {
  for (std::int64_t i = 0; i < lanes; ++i) {
    x[i] = evaluate(static_cast<LibmFunction>(function), x[i], y[i]);
  }
}

}  // namespace weft::backends::cpu
