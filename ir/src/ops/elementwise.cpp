#include "ir/src/ops/ops.h"

#include <bit>
#include <cfloat>
#include <cmath>

#include "ir/src/ops/operands.h"

namespace weft {
namespace {

using ir::DTypeRule;
using ir::OpScope;
using ir::ScalarOp;

/// Each multiplication adds a rounding, so floats use the `pow` primitive above this exponent.
constexpr double kLargestUnrolledPower = 8;

DType unchanged(DType dtype) { return dtype; }

DType truth(DType dtype) {
  ir::require(dtype, ir::kValueKinds);
  return boolean;
}

/// A number outside the dtype's range takes part with its value, and only the result is rounded.
Array apply(ScalarOp op, DType dtype, const Operand& a, const Operand& b) {
  ir::require(dtype, ir::info(op).accepts);
  const DType room = ir::dtype_with_room(dtype, {a, b});
  const Array x = ir::cast_with_room(a, dtype, room);
  return ir::convert(ir::map_broadcasting(op, x, ir::cast_with_room(b, dtype, room)), dtype);
}

Array unary(const char* name, ScalarOp op, const Operand& x, DTypeRule rule = unchanged) {
  const OpScope scope(name, x.where());
  return ir::keeping_digits({x}, rule(ir::type_of(x).dtype), [&](DType dtype) {
    ir::require(dtype, ir::info(op).accepts);
    return ir::map(op, {ir::cast(x, dtype)});
  });
}

Array binary(const char* name, ScalarOp op, const Operand& a, const Operand& b,
             DTypeRule rule = unchanged) {
  const OpScope scope(name, a.where());
  return ir::keeping_digits({a, b}, rule(ir::common_dtype({a, b})),
                            [&](DType dtype) { return apply(op, dtype, a, b); });
}

Array inexact(const char* name, ScalarOp op, const Operand& x) {
  return unary(name, op, x, ir::at_least_float);
}

/// An op that is the identity outside the kinds that its primitive accepts.
Array where_defined(const char* name, ScalarOp op, const Operand& operand) {
  const OpScope scope(name, operand.where());
  const DType dtype = ir::type_of(operand).dtype;
  ir::require(dtype, ir::kValueKinds);
  return ir::is(dtype, ir::info(op).accepts) ? unary(name, op, operand) : operand.array();
}

/// An op of arithmetic modulo 2^n, where wrapping a number that does not fit changes no result.
Array modular(const char* name, ScalarOp op, const Operand& a, const Operand& b) {
  const OpScope scope(name, a.where());
  const DType dtype = ir::common_dtype({a, b});
  if (dtype == boolean && op == ScalarOp::kAdd) op = ScalarOp::kOr;
  if (dtype == boolean && op == ScalarOp::kMul) op = ScalarOp::kAnd;
  return ir::keeping_digits({a, b}, dtype, [&](DType in) {
    if (!ir::is_integer(in)) return apply(op, in, a, b);
    const auto wrapped = [&](const Operand& x) {
      const auto& number = x.number();
      return number ? ir::constant(in, *number) : ir::convert(x.array(), in);
    };
    const Array x = wrapped(a);
    return ir::map_broadcasting(op, x, wrapped(b));
  });
}

Array rounding(const char* name, ScalarOp op, const Operand& x) {
  const OpScope scope(name, x.where());
  ir::require(ir::type_of(x).dtype, ir::kOrderedKinds);
  return where_defined(name, op, x);
}

Array repeated_product(const Array& x, std::uint64_t exponent) {
  if (exponent == 0) return ones_like(x);
  Array result = x;
  for (int bit = static_cast<int>(std::bit_width(exponent)) - 2; bit >= 0; --bit) {
    result *= result;
    if ((exponent >> bit & 1) != 0) result *= x;
  }
  return result;
}

/// The exponent, if the power should be computed by multiplying.
std::optional<std::uint64_t> whole_exponent(const Operand& exponent, DType dtype) {
  const auto& n = exponent.number();
  if (!n) return std::nullopt;
  if (ir::is_integer(dtype)) {
    if (n->real < 0) ir::fail(dtype, " has no negative powers.\n  Convert the base to a float.");
    return n->integer;
  }
  const bool small = n->imag == 0 && n->real >= 0 && n->real <= kLargestUnrolledPower;
  if (!small || n->real != std::floor(n->real)) return std::nullopt;
  return static_cast<std::uint64_t>(n->real);
}

/// A large integer exponent is even once it is a float, but the sign of the power depends on it.
Array with_sign_of_odd_power(const Array& result, const Operand& base, const Operand& exponent) {
  const DType integer = ir::type_of(exponent).dtype;
  if (!ir::is_float(result.dtype()) || !ir::is_integer(integer)) return result;
  const int digits = result.dtype() == f64 ? DBL_MANT_DIG : FLT_MANT_DIG;
  const double first_rounded = std::ldexp(1, digits);
  const auto& literal = exponent.number();
  const double most = literal ? std::abs(literal->real) : ir::to_scalar(ir::highest(integer)).real;
  if (most < first_rounded) return result;
  const Array rounded = abs(ir::cast(exponent, result.dtype())) >= first_rounded;
  return where(rounded && (exponent & 1) != 0 && base < 0, -result, result);
}

}  // namespace

Array Array::astype(DType dtype, Location where) const {
  return weft::astype({*this, where}, dtype);
}

Array astype(const Operand& x, DType dtype) {
  const OpScope scope("astype", x.where());
  // Asked to convert, an integer wraps; only a literal is refused.
  const bool wraps = !x.number() && ir::is_integer(ir::type_of(x).dtype);
  return wraps ? ir::cast(ir::settled(x.array()), dtype) : ir::cast(x, dtype);
}

Array bitcast(const Operand& x, DType dtype) {
  const OpScope scope("bitcast", x.where());
  ir::require(ir::type_of(x).dtype, ir::kNumberKinds);
  ir::require(dtype, ir::kNumberKinds);
  return ir::bitcast(x.array(), dtype);
}

Array stop_gradient(const Operand& x) { return unary("stop_gradient", ScalarOp::kStopGradient, x); }

Array where(const Operand& condition, const Operand& a, const Operand& b) {
  const OpScope scope("where", condition.where());
  const Shape shape = ir::common_shape({condition, a, b});
  return ir::choosing_among({a, b}, [&](DType dtype) {
    return ir::map(ScalarOp::kSelect, {ir::stretch(ir::cast(condition, boolean), shape),
                                       ir::stretch(ir::cast(a, dtype), shape),
                                       ir::stretch(ir::cast(b, dtype), shape)});
  });
}

Array negative(const Operand& x) { return unary("negative", ScalarOp::kNeg, x); }

Array add(const Operand& a, const Operand& b) { return modular("add", ScalarOp::kAdd, a, b); }

Array subtract(const Operand& a, const Operand& b) {
  return modular("subtract", ScalarOp::kSub, a, b);
}

Array multiply(const Operand& a, const Operand& b) {
  return modular("multiply", ScalarOp::kMul, a, b);
}

Array square(const Operand& x) {
  const OpScope scope("square", x.where());
  return power(x, 2);
}

Array divide(const Operand& a, const Operand& b) {
  return binary("divide", ScalarOp::kDiv, a, b, ir::at_least_float);
}

Array floor_divide(const Operand& a, const Operand& b) {
  return binary("floor_divide", ScalarOp::kFloorDiv, a, b, ir::at_least_integer);
}

Array remainder(const Operand& a, const Operand& b) {
  return binary("remainder", ScalarOp::kRemainder, a, b, ir::at_least_integer);
}

Array power(const Operand& base, const Operand& exponent) {
  const OpScope scope("power", base.where());
  const DType common = ir::at_least_integer(ir::common_dtype({base, exponent}));
  return ir::keeping_digits({base, exponent}, common, [&](DType dtype) {
    const DType wide = ir::widened(dtype);
    if (const auto whole = whole_exponent(exponent, dtype)) {
      return ir::convert(repeated_product(ir::cast(base, wide), *whole), dtype);
    }
    const Array result = apply(ScalarOp::kPow, wide, base, exponent);
    return ir::convert(with_sign_of_odd_power(result, base, exponent), dtype);
  });
}

Array abs(const Operand& x) { return where_defined("abs", ScalarOp::kAbs, x); }
Array sign(const Operand& x) { return unary("sign", ScalarOp::kSign, x); }

Array maximum(const Operand& a, const Operand& b) {
  return binary("maximum", ScalarOp::kMax, a, b);
}

Array minimum(const Operand& a, const Operand& b) {
  return binary("minimum", ScalarOp::kMin, a, b);
}

Array clip(const Operand& x, const Operand& low, const Operand& high) {
  const OpScope scope("clip", x.where());
  return ir::keeping_digits({x, low, high}, ir::common_dtype({x, low, high}), [&](DType dtype) {
    return minimum(maximum(ir::cast(x, dtype), low), high);
  });
}

Array floor(const Operand& x) { return rounding("floor", ScalarOp::kFloor, x); }
Array ceil(const Operand& x) { return rounding("ceil", ScalarOp::kCeil, x); }

Array trunc(const Operand& x) {
  const OpScope scope("trunc", x.where());
  const Array down = floor(x);
  return ir::is_float(down.dtype()) ? where(x < 0, ceil(x), down) : down;
}

Array round(const Operand& x) {
  const OpScope scope("round", x.where());
  if (ir::is_complex(ir::type_of(x).dtype)) return complex(round(real(x)), round(imag(x)));
  return rounding("round", ScalarOp::kRound, x);
}

Array sqrt(const Operand& x) { return inexact("sqrt", ScalarOp::kSqrt, x); }
Array rsqrt(const Operand& x) { return inexact("rsqrt", ScalarOp::kRsqrt, x); }
Array exp(const Operand& x) { return inexact("exp", ScalarOp::kExp, x); }
Array expm1(const Operand& x) { return inexact("expm1", ScalarOp::kExpm1, x); }
Array log(const Operand& x) { return inexact("log", ScalarOp::kLog, x); }
Array log1p(const Operand& x) { return inexact("log1p", ScalarOp::kLog1p, x); }
Array sin(const Operand& x) { return inexact("sin", ScalarOp::kSin, x); }
Array cos(const Operand& x) { return inexact("cos", ScalarOp::kCos, x); }
Array tan(const Operand& x) { return inexact("tan", ScalarOp::kTan, x); }
Array tanh(const Operand& x) { return inexact("tanh", ScalarOp::kTanh, x); }
Array erf(const Operand& x) { return inexact("erf", ScalarOp::kErf, x); }
Array erf_inv(const Operand& x) { return inexact("erf_inv", ScalarOp::kErfInv, x); }

Array atan2(const Operand& y, const Operand& x) {
  return binary("atan2", ScalarOp::kAtan2, y, x, ir::real_float);
}

Array complex(const Operand& real, const Operand& imag) {
  const OpScope scope("complex", real.where());
  const DType part = ir::widened(ir::real_float(ir::common_dtype({real, imag})));
  return ir::keeping_digits({real, imag}, part, [&](DType dtype) {
    const Array x = ir::cast(real, dtype);
    return ir::map_broadcasting(ScalarOp::kComplex, x, ir::cast(imag, dtype));
  });
}

Array real(const Operand& x) { return where_defined("real", ScalarOp::kReal, x); }
Array conj(const Operand& x) { return where_defined("conj", ScalarOp::kConj, x); }

Array imag(const Operand& x) {
  const OpScope scope("imag", x.where());
  return ir::is_complex(ir::type_of(x).dtype) ? unary("imag", ScalarOp::kImag, x) : zeros_like(x);
}

Array logical_not(const Operand& x) { return unary("logical_not", ScalarOp::kNot, x, truth); }

Array logical_and(const Operand& a, const Operand& b) {
  return binary("logical_and", ScalarOp::kAnd, a, b, truth);
}

Array logical_or(const Operand& a, const Operand& b) {
  return binary("logical_or", ScalarOp::kOr, a, b, truth);
}

Array logical_xor(const Operand& a, const Operand& b) {
  return binary("logical_xor", ScalarOp::kXor, a, b, truth);
}

Array bitwise_not(const Operand& x) { return unary("bitwise_not", ScalarOp::kNot, x); }

Array bitwise_and(const Operand& a, const Operand& b) {
  return modular("bitwise_and", ScalarOp::kAnd, a, b);
}

Array bitwise_or(const Operand& a, const Operand& b) {
  return modular("bitwise_or", ScalarOp::kOr, a, b);
}

Array bitwise_xor(const Operand& a, const Operand& b) {
  return modular("bitwise_xor", ScalarOp::kXor, a, b);
}

Array left_shift(const Operand& x, const Operand& count) {
  return binary("left_shift", ScalarOp::kShiftLeft, x, count, ir::at_least_integer);
}

Array right_shift(const Operand& x, const Operand& count) {
  return binary("right_shift", ScalarOp::kShiftRight, x, count, ir::at_least_integer);
}

}  // namespace weft
