// The table of elementwise ops. All operands of one have the same shape.
#pragma once

#include <cstdint>
#include <span>

#include "ir/src/core/dtype.h"

namespace weft::ir {

enum class ScalarOp : std::uint8_t {
  kNeg,
  kSign,  // NaN stays NaN and a zero keeps its sign; z / |z| for complex, and 0 at 0
  kAbs,
  kFloor,
  kCeil,
  kRound,  // half to even
  kSqrt,
  kRsqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSin,
  kCos,
  kTan,
  kTanh,
  kSigmoid,
  kErf,
  kErfInv,
  kReal,
  kImag,
  kConj,
  kNot,  // logical on bool, bitwise on integers; so are kAnd, kOr and kXor
  kAdd,
  kSub,
  kMul,
  kScale,  // a product in which a zero on either side gives +0, even against NaN or infinity
  kDiv,
  kUnscale,    // a quotient in which a zero above or an infinity below gives +0, even against NaN
  kFloorDiv,   // an integer divided by 0 gives 0
  kRemainder,  // has the divisor's sign; an integer modulo 0 gives 0
  kPow,
  kMax,  // keeps NaN, as kMin does
  kMin,
  kAtan2,
  kComplex,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,   // a count that is negative or too wide shifts everything out
  kShiftRight,  // arithmetic on signed integers
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kSelect,        // (condition, if true, if false)
  kConvert,       // as make_literal(to, to_scalar(x)); half types are reached through f32
  kBitcast,       // between dtypes of one width, other than bool
  kStopGradient,  // the identity, with derivative zero
  kOpaque,        // the identity, never merged with another or moved out of its loop
  kThreefry,      // (key, counter) -> hash, each a u64 with the first word in its high half
  kPhiloxHigh,    // (key, counter words 0:1, counter words 2:3) -> hash words 0:1, packed likewise
  kPhiloxLow,     // the same hash's words 2:3
};

inline constexpr int kScalarOpCount = static_cast<int>(ScalarOp::kPhiloxLow) + 1;

/// How the result's dtype follows from the operands'.
enum class ResultRule : std::uint8_t { kSame, kBool, kRealPart, kComplex, kGiven };

struct ScalarOpInfo {
  ScalarOp op;
  const char* name;
  int arity;
  Kinds accepts;
  ResultRule result;
  int cost;    // roughly, machine instructions
  bool exact;  // on real dtypes, every back end gives the same bits
};

const ScalarOpInfo& info(ScalarOp op);

/// Checks the operands' dtypes and gives the result's. Only the two casts read `to`.
DType result_dtype(ScalarOp op, std::span<const DType> operands, DType to);

}  // namespace weft::ir
