// The derivatives of elementwise ops. Each is written in the form that stays finite and accurate
// furthest out, and where that costs nothing, in terms of the output, which is usually saved
// anyway.
#include <weft/ops.h>

#include <numbers>

#include "transforms/src/jvp/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

constexpr double kErfSlopeAtZero = 2 * std::numbers::inv_sqrtpi;

/// dx * slope, where dx may be zero.
Array term(const Array& dx, const Array& slope) { return has_value(dx) ? scale(dx, slope) : dx; }

Array minus(const Array& dx) { return has_value(dx) ? -dx : dx; }

/// How much of a maximum's derivative goes to `x`: all, none, or on a tie, half.
Array share_if_greater(const Array& x, const Array& other) {
  return where(x > other, 1, where(x == other, 0.5, filled(x.type(), 0)));
}

/// The part of `dz` along the unit number `direction`, and the part across it.
Array along(const Array& dz, const Array& direction) { return real(scale(dz, conj(direction))); }
Array across(const Array& dz, const Array& direction) { return imag(scale(dz, conj(direction))); }

Array jvp_complex_sign(const Array& z, const Array& dz, const Array& y) {
  const Array angle = scale(across(dz, y), 1 / abs(z));
  return scale(ir::map(ScalarOp::kComplex, {filled(angle.type(), 0), angle}), y);
}

/// The operands are first brought near 1, so that their squares neither overflow nor vanish.
Array jvp_atan2(const Array& a, const Array& b, const Array& da, const Array& db) {
  const Array unit = stop_gradient(maximum(abs(a), abs(b)));
  const Array p = a / unit;
  const Array q = b / unit;
  const Array norm = (p * p + q * q) * unit;
  return plus(term(da, q / norm), term(db, -p / norm));
}

}  // namespace

Array jvp_map(const MapAttrs& attrs, const Duals& in, const Array& y) {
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
    case ScalarOp::kRsqrt: return scale(dx, -0.5 * y / x);
    case ScalarOp::kExp: return scale(dx, y);
    case ScalarOp::kExpm1: return scale(dx, exp(x));  // y + 1 would lose the tail
    case ScalarOp::kLog: return scale(dx, 1 / x);
    case ScalarOp::kLog1p: return scale(dx, 1 / (1 + x));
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
    case ScalarOp::kDiv: return plus(term(dx, 1 / w), term(dw, -y / w));  // w * w could vanish
    case ScalarOp::kRemainder: return plus(dx, term(dw, -floor_divide(x, w)));
    case ScalarOp::kPow:
      return plus(term(dx, scale(w, ir::map(ScalarOp::kPow, {x, w - 1}))),
                  term(dw, scale(y, log(where(x == 0, 1, x)))));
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

}  // namespace weft::transforms
