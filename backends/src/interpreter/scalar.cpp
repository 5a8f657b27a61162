// Every float is computed as a double, and the result is rounded to its dtype. A double has over
// twice the digits of an f32, so for + - * / and sqrt that gives the correctly rounded f32; half
// types are then rounded again, as if computed in f32. Complex numbers are added and multiplied as
// doubles too, and their other functions, which have several roundings, use long doubles. Integers
// are computed as u64, whose wrapping is defined, and truncated.
#include "backends/src/interpreter/scalar.h"

#include <cmath>
#include <complex>
#include <functional>

#include "backends/src/interpreter/special.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends::interpreter {
namespace {

using ir::Literal;
using ir::ScalarOp;
using Complex = std::complex<double>;
using LongComplex = std::complex<long double>;

double as_real(const Literal& x) { return ir::to_scalar(x).real; }
std::int64_t as_signed(const Literal& x) {
  return static_cast<std::int64_t>(ir::to_scalar(x).integer);
}
Complex as_complex(const Literal& x) {
  const detail::Scalar z = ir::to_scalar(x);
  return {z.real, z.imag};
}

// Each of these calls `f` on the operands as C++ numbers, for one family of dtypes.

template <class C = LongComplex, class F, class... Rest>
detail::Scalar on_inexact(F f, const Literal& x, const Rest&... rest) {
  if (ir::is_complex(x.dtype)) return f(C(as_complex(x)), C(as_complex(rest))...);
  return f(as_real(x), as_real(rest)...);
}

template <class F, class... Rest>
detail::Scalar on_numbers(F f, const Literal& x, const Rest&... rest) {
  return ir::is_inexact(x.dtype) ? on_inexact<Complex>(f, x, rest...) : f(x.bits, rest.bits...);
}

template <class F>
bool on_ordered(F f, const Literal& x, const Literal& y) {
  if (ir::is_float(x.dtype)) return f(as_real(x), as_real(y));
  return ir::is(x.dtype, ir::kSignedKind) ? f(as_signed(x), as_signed(y)) : f(x.bits, y.bits);
}

bool is_nan(const Literal& x) { return ir::is_float(x.dtype) && std::isnan(as_real(x)); }
bool is_negative(const Literal& x) { return ir::is(x.dtype, ir::kSignedKind) && as_signed(x) < 0; }
bool less(const Literal& x, const Literal& y) { return on_ordered(std::less(), x, y); }
bool equal(const Literal& x, const Literal& y) {
  return ir::is_inexact(x.dtype) ? as_complex(x) == as_complex(y) : x.bits == y.bits;
}

detail::Scalar magnitude(const Literal& x) {
  if (ir::is_inexact(x.dtype)) return on_inexact([](auto z) { return std::abs(z); }, x);
  return is_negative(x) ? -x.bits : x.bits;
}

detail::Scalar sign(const Literal& x) {
  if (ir::is_integer(x.dtype)) return is_negative(x) ? -1 : static_cast<int>(x.bits != 0);
  if (ir::is_complex(x.dtype)) {
    const LongComplex z = as_complex(x);
    return z == 0.0L ? LongComplex() : z / std::abs(z);
  }
  const double value = as_real(x);
  return value == 0 || std::isnan(value) ? value : std::copysign(1.0, value);
}

/// Rounds half to even, whatever the rounding mode.
double round_even(double x) {
  return std::isfinite(x) ? std::copysign(x - std::remainder(x, 1.0), x) : x;
}

double exp_minus_1(double x) { return std::expm1(x); }
LongComplex exp_minus_1(LongComplex z) {
  if (std::fabs(z.real()) > 0.5) return std::exp(z) - 1.0L;
  return 2.0L * std::exp(z / 2.0L) * std::sinh(z / 2.0L);
}

double log_1_plus(double x) { return std::log1p(x); }
LongComplex log_1_plus(LongComplex z) {
  return std::abs(z) > 0.5 ? std::log(1.0L + z) : 2.0L * std::atanh(z / (2.0L + z));
}

template <class T>
T sigmoid(T x) {
  const decltype(std::real(x)) one = 1;
  return std::real(x) < 0 ? std::exp(x) / (one + std::exp(x)) : one / (one + std::exp(-x));
}

template <class T>
T scale(T x, T y) {
  return x == 0.0 || y == 0.0 ? T() : x * y;
}

template <class T>
T unscale(T x, T y) {
  const bool is_infinite = std::isinf(std::real(y)) || std::isinf(std::imag(y));
  return x == T() || is_infinite ? T() : x / y;
}

struct Division {
  detail::Scalar quotient, remainder;
};

/// NumPy's divmod. It has several roundings, so T is the operands' own precision.
template <class T>
Division divide_floats(T x, T y) {
  T remainder = std::fmod(x, y);
  if (y == 0) return {x / y, remainder};
  T quotient = (x - remainder) / y;
  if (remainder != 0 && (remainder < 0) != (y < 0)) {
    remainder += y;
    quotient -= 1;
  }
  const T below = std::floor(quotient);
  const T whole = quotient - below > T{0.5} ? below + 1 : below;
  return {quotient == 0 ? std::copysign(T{0}, x / y) : whole,
          remainder == 0 ? std::copysign(T{0}, y) : remainder};
}

Division floor_divide(const Literal& x, const Literal& y) {
  if (x.dtype == f64) return divide_floats(as_real(x), as_real(y));
  if (ir::is_float(x.dtype)) {
    return divide_floats(static_cast<float>(as_real(x)), static_cast<float>(as_real(y)));
  }
  if (y.bits == 0) return {0, 0};
  if (ir::is(x.dtype, ir::kUnsignedKind)) return {x.bits / y.bits, x.bits % y.bits};
  const std::int64_t a = as_signed(x);
  const std::int64_t b = as_signed(y);
  if (b == -1) return {-x.bits, 0};  // the lowest integer would trap
  const bool truncated_upwards = a % b != 0 && (a < 0) != (b < 0);
  return truncated_upwards ? Division{a / b - 1, a % b + b} : Division{a / b, a % b};
}

/// A negative power is truncated towards zero, so only 1 and -1 survive it.
std::uint64_t integer_power(const Literal& x, const Literal& y) {
  if (is_negative(y) && as_signed(x) != 1 && as_signed(x) != -1) return 0;
  std::uint64_t result = 1;
  for (std::uint64_t base = x.bits, exponent = y.bits; exponent != 0; exponent /= 2, base *= base) {
    if (exponent % 2 == 1) result *= base;
  }
  return result;
}

LongComplex complex_power(LongComplex x, LongComplex y) {
  if (y == 0.0L) return 1;
  return x == 0.0L && y.real() > 0 ? 0 : std::exp(y * std::log(x));
}

detail::Scalar power(const Literal& x, const Literal& y) {
  if (ir::is_complex(x.dtype)) return complex_power(as_complex(x), as_complex(y));
  if (ir::is_float(x.dtype)) return std::pow(as_real(x), as_real(y));
  return integer_power(x, y);
}

/// A negative count reads as a huge one.
bool shifts_everything_out(const Literal& count) {
  return count.bits >= 8 * static_cast<std::uint64_t>(ir::byte_width(count.dtype));
}

detail::Scalar shift_right(const Literal& x, const Literal& count) {
  if (shifts_everything_out(count)) return is_negative(x) ? -1 : 0;
  if (is_negative(x)) return as_signed(x) >> count.bits;
  return x.bits >> count.bits;
}

}  // namespace

Literal evaluate(ScalarOp op, std::span<const Literal> operands, DType to) {
  const Literal& x = operands.front();
  const Literal& y = operands[operands.size() > 1 ? 1 : 0];
  const Literal& z = operands.back();
  const auto out = [to](const detail::Scalar& number) { return ir::make_literal(to, number); };
  const auto unary = [&](auto f) { return out(on_inexact(f, x)); };
  switch (op) {
    case ScalarOp::kNeg: return out(on_numbers(std::negate(), x));
    case ScalarOp::kSign: return out(sign(x));
    case ScalarOp::kAbs: return out(magnitude(x));
    case ScalarOp::kFloor: return out(std::floor(as_real(x)));
    case ScalarOp::kCeil: return out(std::ceil(as_real(x)));
    case ScalarOp::kRound: return out(round_even(as_real(x)));
    case ScalarOp::kSqrt: return unary([](auto a) { return std::sqrt(a); });
    case ScalarOp::kRsqrt:
      return unary([](auto a) { return decltype(std::real(a)){1} / std::sqrt(a); });
    case ScalarOp::kExp: return unary([](auto a) { return std::exp(a); });
    case ScalarOp::kExpm1: return unary([](auto a) { return exp_minus_1(a); });
    case ScalarOp::kLog: return unary([](auto a) { return std::log(a); });
    case ScalarOp::kLog1p: return unary([](auto a) { return log_1_plus(a); });
    case ScalarOp::kSin: return unary([](auto a) { return std::sin(a); });
    case ScalarOp::kCos: return unary([](auto a) { return std::cos(a); });
    case ScalarOp::kTan: return unary([](auto a) { return std::tan(a); });
    case ScalarOp::kTanh: return unary([](auto a) { return std::tanh(a); });
    case ScalarOp::kSigmoid: return unary([](auto a) { return sigmoid(a); });
    case ScalarOp::kErf: return out(std::erf(as_real(x)));
    case ScalarOp::kErfInv: return out(erf_inv(as_real(x)));
    case ScalarOp::kReal: return out(as_complex(x).real());
    case ScalarOp::kImag: return out(as_complex(x).imag());
    case ScalarOp::kConj: return out(std::conj(as_complex(x)));
    case ScalarOp::kNot: return out(x.dtype == boolean ? x.bits ^ 1 : ~x.bits);
    case ScalarOp::kAdd: return out(on_numbers(std::plus(), x, y));
    case ScalarOp::kSub: return out(on_numbers(std::minus(), x, y));
    case ScalarOp::kMul: return out(on_numbers(std::multiplies(), x, y));
    case ScalarOp::kScale:
      return out(on_inexact<Complex>([](auto a, auto b) { return scale(a, b); }, x, y));
    case ScalarOp::kDiv: return out(on_inexact(std::divides(), x, y));
    case ScalarOp::kUnscale:
      return out(on_inexact([](auto a, auto b) { return unscale(a, b); }, x, y));
    case ScalarOp::kFloorDiv: return out(floor_divide(x, y).quotient);
    case ScalarOp::kRemainder: return out(floor_divide(x, y).remainder);
    case ScalarOp::kPow: return out(power(x, y));
    case ScalarOp::kMax: return is_nan(x) || less(y, x) ? x : y;
    case ScalarOp::kMin: return is_nan(x) || less(x, y) ? x : y;
    case ScalarOp::kAtan2: return out(std::atan2(as_real(x), as_real(y)));
    case ScalarOp::kComplex: return out(Complex(as_real(x), as_real(y)));
    case ScalarOp::kAnd: return out(x.bits & y.bits);
    case ScalarOp::kOr: return out(x.bits | y.bits);
    case ScalarOp::kXor: return out(x.bits ^ y.bits);
    case ScalarOp::kShiftLeft: return out(shifts_everything_out(y) ? 0 : x.bits << y.bits);
    case ScalarOp::kShiftRight: return out(shift_right(x, y));
    case ScalarOp::kEqual: return out(equal(x, y));
    case ScalarOp::kNotEqual: return out(!equal(x, y));
    case ScalarOp::kLess: return out(less(x, y));
    case ScalarOp::kLessEqual: return out(on_ordered(std::less_equal(), x, y));
    case ScalarOp::kSelect: return x.bits != 0 ? y : z;
    case ScalarOp::kConvert: return out(ir::to_scalar(x));
    case ScalarOp::kBitcast:
    case ScalarOp::kStopGradient:
    case ScalarOp::kOpaque: return {to, x.bits, x.high_bits};
    case ScalarOp::kThreefry: return out(threefry(x.bits, y.bits));
    case ScalarOp::kPhiloxHigh: return out(philox(x.bits, y.bits, z.bits)[0]);
    case ScalarOp::kPhiloxLow: return out(philox(x.bits, y.bits, z.bits)[1]);
  }
  ir::unreachable("scalar op");
}

}  // namespace weft::backends::interpreter
