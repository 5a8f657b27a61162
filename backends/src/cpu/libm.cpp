// The functions behind Opcode::kLibm.
#include <cmath>

#include "backends/src/cpu/runtime.h"

namespace weft::backends::cpu {
namespace {

double evaluate(LibmFunction function, double x, double y) {
  switch (function) {
    case LibmFunction::kSin: return std::sin(x);
    case LibmFunction::kCos: return std::cos(x);
    case LibmFunction::kTan: return std::tan(x);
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
