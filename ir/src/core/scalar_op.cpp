#include "ir/src/core/scalar_op.h"

#include <array>

#include "ir/src/core/diagnostics.h"

namespace weft::ir {
namespace {

constexpr std::array<ScalarOpInfo, kScalarOpCount> kTable = {{
    {ScalarOp::kNeg, "neg", 1, kNumberKinds, ResultRule::kSame, 1, true},
    {ScalarOp::kSign, "sign", 1, kNumberKinds, ResultRule::kSame, 4, true},
    {ScalarOp::kAbs, "abs", 1, kNumberKinds, ResultRule::kRealPart, 1, true},
    {ScalarOp::kFloor, "floor", 1, kFloatKind, ResultRule::kSame, 1, true},
    {ScalarOp::kCeil, "ceil", 1, kFloatKind, ResultRule::kSame, 1, true},
    {ScalarOp::kRound, "round", 1, kFloatKind, ResultRule::kSame, 1, true},
    {ScalarOp::kSqrt, "sqrt", 1, kInexactKinds, ResultRule::kSame, 8, true},
    {ScalarOp::kRsqrt, "rsqrt", 1, kInexactKinds, ResultRule::kSame, 14, false},
    {ScalarOp::kExp, "exp", 1, kInexactKinds, ResultRule::kSame, 18, false},
    {ScalarOp::kExpm1, "expm1", 1, kInexactKinds, ResultRule::kSame, 24, false},
    {ScalarOp::kLog, "log", 1, kInexactKinds, ResultRule::kSame, 26, false},
    {ScalarOp::kLog1p, "log1p", 1, kInexactKinds, ResultRule::kSame, 32, false},
    {ScalarOp::kSin, "sin", 1, kInexactKinds, ResultRule::kSame, 30, false},
    {ScalarOp::kCos, "cos", 1, kInexactKinds, ResultRule::kSame, 30, false},
    {ScalarOp::kTan, "tan", 1, kInexactKinds, ResultRule::kSame, 40, false},
    {ScalarOp::kTanh, "tanh", 1, kInexactKinds, ResultRule::kSame, 20, false},
    {ScalarOp::kSigmoid, "sigmoid", 1, kInexactKinds, ResultRule::kSame, 26, false},
    {ScalarOp::kErf, "erf", 1, kFloatKind, ResultRule::kSame, 26, false},
    {ScalarOp::kErfInv, "erf_inv", 1, kFloatKind, ResultRule::kSame, 56, false},
    {ScalarOp::kReal, "real", 1, kComplexKind, ResultRule::kRealPart, 1, true},
    {ScalarOp::kImag, "imag", 1, kComplexKind, ResultRule::kRealPart, 1, true},
    {ScalarOp::kConj, "conj", 1, kComplexKind, ResultRule::kSame, 1, true},
    {ScalarOp::kNot, "not", 1, kBitwiseKinds, ResultRule::kSame, 1, true},
    {ScalarOp::kAdd, "add", 2, kNumberKinds, ResultRule::kSame, 1, true},
    {ScalarOp::kSub, "sub", 2, kNumberKinds, ResultRule::kSame, 1, true},
    {ScalarOp::kMul, "mul", 2, kNumberKinds, ResultRule::kSame, 1, true},
    {ScalarOp::kScale, "scale", 2, kInexactKinds, ResultRule::kSame, 4, true},
    {ScalarOp::kDiv, "div", 2, kInexactKinds, ResultRule::kSame, 6, true},
    {ScalarOp::kUnscale, "unscale", 2, kInexactKinds, ResultRule::kSame, 8, true},
    {ScalarOp::kFloorDiv, "floor_div", 2, kRealKinds, ResultRule::kSame, 40, true},
    {ScalarOp::kRemainder, "remainder", 2, kRealKinds, ResultRule::kSame, 40, true},
    {ScalarOp::kPow, "pow", 2, kNumberKinds, ResultRule::kSame, 70, false},
    {ScalarOp::kMax, "max", 2, kOrderedKinds, ResultRule::kSame, 2, true},
    {ScalarOp::kMin, "min", 2, kOrderedKinds, ResultRule::kSame, 2, true},
    {ScalarOp::kAtan2, "atan2", 2, kFloatKind, ResultRule::kSame, 40, false},
    {ScalarOp::kComplex, "complex", 2, kFloatKind, ResultRule::kComplex, 1, true},
    {ScalarOp::kAnd, "and", 2, kBitwiseKinds, ResultRule::kSame, 1, true},
    {ScalarOp::kOr, "or", 2, kBitwiseKinds, ResultRule::kSame, 1, true},
    {ScalarOp::kXor, "xor", 2, kBitwiseKinds, ResultRule::kSame, 1, true},
    {ScalarOp::kShiftLeft, "shift_left", 2, kIntegerKinds, ResultRule::kSame, 1, true},
    {ScalarOp::kShiftRight, "shift_right", 2, kIntegerKinds, ResultRule::kSame, 1, true},
    {ScalarOp::kEqual, "equal", 2, kAllKinds, ResultRule::kBool, 1, true},
    {ScalarOp::kNotEqual, "not_equal", 2, kAllKinds, ResultRule::kBool, 1, true},
    {ScalarOp::kLess, "less", 2, kOrderedKinds, ResultRule::kBool, 1, true},
    {ScalarOp::kLessEqual, "less_equal", 2, kOrderedKinds, ResultRule::kBool, 1, true},
    {ScalarOp::kSelect, "select", 3, kAllKinds, ResultRule::kSame, 1, true},
    {ScalarOp::kConvert, "convert", 1, kValueKinds, ResultRule::kGiven, 1, true},
    {ScalarOp::kBitcast, "bitcast", 1, kAllKinds, ResultRule::kGiven, 0, true},
    {ScalarOp::kStopGradient, "stop_gradient", 1, kAllKinds, ResultRule::kSame, 0, true},
    {ScalarOp::kOpaque, "opaque", 1, kAllKinds, ResultRule::kSame, 0, true},
    {ScalarOp::kThreefry, "threefry", 2, kUnsignedKind, ResultRule::kSame, 110, true},
    {ScalarOp::kPhiloxHigh, "philox_high", 3, kUnsignedKind, ResultRule::kSame, 80, true},
    {ScalarOp::kPhiloxLow, "philox_low", 3, kUnsignedKind, ResultRule::kSame, 80, true},
}};

constexpr bool rows_follow_the_enum() {
  for (std::size_t i = 0; i < kTable.size(); ++i) {
    if (static_cast<std::size_t>(kTable[i].op) != i) return false;
  }
  return true;
}
static_assert(rows_follow_the_enum());

void check_cast(ScalarOp op, DType from, DType to) {
  const bool allowed = op == ScalarOp::kConvert
                           ? !is_key(to)
                           : byte_width(from) == byte_width(to) && from != boolean && to != boolean;
  if (!allowed) fail("cannot ", info(op).name, " ", from, " to ", to, ".");
}

}  // namespace

const ScalarOpInfo& info(ScalarOp op) { return kTable.at(static_cast<std::size_t>(op)); }

DType result_dtype(ScalarOp op, std::span<const DType> operands, DType to) {
  const ScalarOpInfo& row = info(op);
  WEFT_CHECK(static_cast<int>(operands.size()) == row.arity);
  if (op == ScalarOp::kSelect) {
    if (operands[0] != boolean) fail("the condition is ", operands[0], ", but must be bool.");
    operands = operands.subspan(1);
  }
  const DType dtype = operands[0];
  for (const DType other : operands) {
    if (other != dtype) fail("the operands of ", row.name, " are ", dtype, " and ", other, ".");
  }
  const bool is_hash = op >= ScalarOp::kThreefry;
  if (!is(dtype, row.accepts) || (is_hash && dtype != u64) ||
      (op == ScalarOp::kComplex && is_half(dtype))) {
    fail(row.name, " is not defined for ", dtype, ".\n  ",
         is_key(dtype) ? "Pass keys to a sampler, or read them with random::key_data."
                       : "Convert the operand with astype.");
  }
  switch (row.result) {
    case ResultRule::kSame: return dtype;
    case ResultRule::kBool: return boolean;
    case ResultRule::kRealPart: return real_part(dtype);
    case ResultRule::kComplex: return complex_of(dtype);
    case ResultRule::kGiven: check_cast(op, dtype, to); return to;
  }
  unreachable("result rule");
}

}  // namespace weft::ir
