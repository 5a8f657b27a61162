// The derivatives of elementwise ops. Each is written in the form that stays finite and accurate
// furthest out, and where that costs nothing, in terms of the output, which is usually saved
// anyway.
//
// A slope such as 1 / x can overflow though its product with the tangent does not, so the tangent
// is divided by x instead. Where a factor follows, the division comes first. Forward mode then
// passes through dx / x, a relative change, and reverse mode, which takes the steps backwards,
// through ct * y, the sensitivity to one. Neither depends on the scale of the operands.
#include "ir/src/ops/ops.h"

#include <numbers>

#include "ir/src/ops/float_format.h"
#include "ir/src/ops/special.h"
#include "transforms/src/jvp/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

constexpr double kErfSlopeAtZero = 2 * std::numbers::inv_sqrtpi;

/// dx * slope, where dx may be zero.
Array term(const Array& dx, const Array& slope) { return has_value(dx) ? scale(dx, slope) : dx; }

/// dx / divisor, likewise.
Array over(const Array& dx, const Array& divisor) {
  return has_value(dx) ? unscale(dx, divisor) : dx;
}

Array minus(const Array& dx) { return has_value(dx) ? -dx : dx; }

/// How much of a maximum's derivative goes to `x`: all, none, or on a tie, half.
Array share_if_greater(const Array& x, const Array& other) {
  return where(x > other, 1, where(x == other, 0.5, filled(x.type(), 0)));
}

/// The part of `dz` along the unit number `direction`, and the part across it.
Array along(const Array& dz, const Array& direction) { return real(scale(dz, conj(direction))); }
Array across(const Array& dz, const Array& direction) { return imag(scale(dz, conj(direction))); }

Array jvp_complex_sign(const Array& z, const Array& dz, const Array& y) {
  const Array angle = unscale(across(dz, y), abs(z));
  return scale(ir::map(ScalarOp::kComplex, {filled(angle.type(), 0), angle}), y);
}

/// The operands are first brought near 1, so that their squares neither overflow nor vanish.
Array jvp_atan2(const Array& a, const Array& b, const Array& da, const Array& db) {
  const Array unit = stop_gradient(maximum(abs(a), abs(b)));
  const Array p = a / unit;
  const Array q = b / unit;
  const Array norm = p * p + q * q;
  return unscale(plus(term(da, q / norm), term(db, -p / norm)), unit);
}

/// The part of the tangent of y = x^w that comes from the base. Its slope is also w y / x, which
/// fails at zero, but serves where w x^(w - 1) is out of range.
Array jvp_base(const Array& x, const Array& w, const Array& dx, const Array& y) {
  if (!has_value(dx)) return dx;
  const Array slope = scale(w, ir::map(ScalarOp::kPow, {x, w - 1}));
  const Array in_steps = !is_normal(slope) && is_normal(w * y);
  return scale(unscale(dx, where(in_steps, x, 1)), where(in_steps, w * y, slope));
}

Array tangent_of(const MapAttrs& attrs, const Duals& in, const Array& y) {
  // The first operand and the last.
  const Array& x = in.primals.front();
  const Array& dx = in.tangents.front();
  const Array& w = in.primals.back();
  const Array& dw = in.tangents.back();
  switch (attrs.op) {
    case ScalarOp::kNeg:
    case ScalarOp::kReal:
    case ScalarOp::kImag:
    case ScalarOp::kConj: return ir::map(attrs.op, {dx});
    case ScalarOp::kConvert: return convert(dx, attrs.to);
    case ScalarOp::kOpaque: return dx;
    case ScalarOp::kSign: return is_complex(x.dtype()) ? jvp_complex_sign(x, dx, y) : Array();
    case ScalarOp::kAbs: return along(dx, sign(x));
    case ScalarOp::kSqrt: return scale(dx, 0.5 / y);
    case ScalarOp::kRsqrt: return scale(unscale(dx, x), -0.5 * y);
    case ScalarOp::kExp: return scale(dx, y);
    case ScalarOp::kExpm1: return scale(dx, exp(x));  // y + 1 would lose the tail
    case ScalarOp::kLog: return unscale(dx, x);
    case ScalarOp::kLog1p: return unscale(dx, 1 + x);
    case ScalarOp::kSin: return scale(dx, cos(x));
    case ScalarOp::kCos: return scale(dx, -sin(x));
    case ScalarOp::kTan: return scale(dx, 1 + y * y);
    case ScalarOp::kTanh: return scale(dx, 1 - y * y);
    case ScalarOp::kSigmoid: return scale(dx, y * (1 - y));
    case ScalarOp::kErf: return scale(dx, exp(-(x * x)) * kErfSlopeAtZero);
    case ScalarOp::kErfInv: return scale(dx, exp(y * y) * (1 / kErfSlopeAtZero));
    case ScalarOp::kAdd: return plus(dx, dw);
    case ScalarOp::kSub: return has_value(dx) && has_value(dw) ? dx - dw : plus(dx, minus(dw));
    case ScalarOp::kMul:
    case ScalarOp::kScale: return plus(term(dx, w), term(dw, x));
    case ScalarOp::kDiv:
    case ScalarOp::kUnscale: return plus(over(dx, w), term(over(dw, w), -y));
    case ScalarOp::kRemainder: return plus(dx, term(dw, -floor_divide(x, w)));
    case ScalarOp::kPow:
      return plus(jvp_base(x, w, dx, y), term(dw, scale(y, log(where(x == 0, 1, x)))));
    case ScalarOp::kMax:
      return plus(term(dx, share_if_greater(x, w)), term(dw, share_if_greater(w, x)));
    case ScalarOp::kMin:
      return plus(term(dx, share_if_greater(w, x)), term(dw, share_if_greater(x, w)));
    case ScalarOp::kAtan2: return jvp_atan2(x, w, dx, dw);
    case ScalarOp::kComplex:
      return ir::map(attrs.op, materialize(in.tangents, types_of(in.primals)));
    case ScalarOp::kSelect:
      return where(x, materialize(in.tangents[1], y.type()), materialize(dw, y.type()));
    case ScalarOp::kFloor:
    case ScalarOp::kCeil:
    case ScalarOp::kRound:
    case ScalarOp::kFloorDiv:
    case ScalarOp::kBitcast:
    case ScalarOp::kStopGradient: return {};
    case ScalarOp::kNot:
    case ScalarOp::kAnd:
    case ScalarOp::kOr:
    case ScalarOp::kXor:
    case ScalarOp::kShiftLeft:
    case ScalarOp::kShiftRight:
    case ScalarOp::kEqual:
    case ScalarOp::kNotEqual:
    case ScalarOp::kLess:
    case ScalarOp::kLessEqual:
    case ScalarOp::kThreefry:
    case ScalarOp::kPhiloxHigh:
    case ScalarOp::kPhiloxLow: break;
  }
  unreachable("the tangent of an op whose result is never inexact");
}

/// Whether the slope has roundings of its own. That of a sum, a product or a choice has none.
bool has_rounded_slope(ScalarOp op) {
  return !info(op).exact || op == ScalarOp::kSqrt || op == ScalarOp::kDiv ||
         op == ScalarOp::kUnscale || op == ScalarOp::kRemainder;
}

/// A half type's result has too few digits and too little range to take a slope from.
Array tangent_in_f32(const MapAttrs& attrs, const Duals& in) {
  const auto widen = [](const Array& x) { return has_value(x) ? convert(x, f32) : x; };
  const Duals wide{each(in.primals, widen), each(in.tangents, widen)};
  const Array& x = wide.primals[0];
  if (attrs.op == ScalarOp::kTanh) return scale(wide.tangents[0], tanh_slope(x));
  if (attrs.op == ScalarOp::kSigmoid) return scale(wide.tangents[0], sigmoid_slope(x));
  return tangent_of(attrs, wide, ir::map(attrs.op, wide.primals));
}

}  // namespace

Array jvp_map(const MapAttrs& attrs, const Duals& in, const Array& y) {
  if (!is_half(y.dtype()) || !has_rounded_slope(attrs.op)) return tangent_of(attrs, in, y);
  return convert(tangent_in_f32(attrs, in), y.dtype());
}

}  // namespace weft::transforms
