#include "backends/src/kernel/scalar_code.h"

#include <vector>

#include "backends/src/kernel/scalar/exact.h"
#include "backends/src/kernel/scalar/idioms.h"
#include "backends/src/kernel/scalar/transcendental.h"
#include "backends/src/kernel/wide/wide.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends {
namespace scalar {
namespace {

using ir::ScalarOp;

bool is_float(Term x) { return ir::is_float(x.dtype()); }

Term sign(Term x) {
  if (is_float(x)) return choose(magnitude(x) > 0, with_sign_of(constant(x, 1), x), x);
  return cast(x > 0, x.dtype()) - cast(x < 0, x.dtype());
}

/// `x` if it `wins` or is NaN, and otherwise `y`.
Term extremum(Term wins, Term x, Term y) {
  const Term winner = choose(wins, x, y);
  return is_float(x) ? choose(x != x, x, winner) : winner;
}

Term pack_complex(Term real, Term imag) {
  return cast(bits_of(real), u64) | (cast(bits_of(imag), u64) << 32);
}

/// Whether the op is indifferent to what the bits stand for, or converts them itself.
bool takes_halves(ScalarOp op) { return op >= ScalarOp::kSelect && op <= ScalarOp::kOpaque; }

bool takes_complex(ScalarOp op, DType from, DType to) {
  if (op == ScalarOp::kConvert) return from == to;
  return takes_halves(op) || op == ScalarOp::kReal || op == ScalarOp::kImag ||
         op == ScalarOp::kComplex;
}

Term emit(ScalarOp op, std::span<const Term> operands, DType to) {
  const Term x = operands.front();
  const Term y = operands[operands.size() > 1 ? 1 : 0];
  const Term z = operands.back();
  const bool is_wide = x.dtype() == f64;
  switch (op) {
    case ScalarOp::kNeg: return -x;
    case ScalarOp::kSign: return sign(x);
    case ScalarOp::kAbs: return is_float(x) ? magnitude(x) : choose(x < 0, -x, x);
    case ScalarOp::kFloor: return round_down(x);
    case ScalarOp::kCeil: return round_up(x);
    case ScalarOp::kRound: return round_to_even(x);
    case ScalarOp::kSqrt: return square_root(x);
    case ScalarOp::kRsqrt: return 1 / square_root(x);
    case ScalarOp::kExp: return (is_wide ? wide::exp : exp)(x);
    case ScalarOp::kExpm1: return (is_wide ? wide::expm1 : expm1)(x);
    case ScalarOp::kLog: return (is_wide ? wide::log : log)(x);
    case ScalarOp::kLog1p: return (is_wide ? wide::log1p : log1p)(x);
    case ScalarOp::kSin: return (is_wide ? wide::sin : sin)(x);
    case ScalarOp::kCos: return (is_wide ? wide::cos : cos)(x);
    case ScalarOp::kTan: return (is_wide ? wide::tan : tan)(x);
    case ScalarOp::kTanh: return (is_wide ? wide::tanh : tanh)(x);
    case ScalarOp::kSigmoid: return (is_wide ? wide::sigmoid : sigmoid)(x);
    case ScalarOp::kErf: return (is_wide ? wide::erf : erf)(x);
    case ScalarOp::kErfInv: return (is_wide ? wide::erf_inv : erf_inv)(x);
    case ScalarOp::kReal: return reinterpret(cast(x, u32), f32);
    case ScalarOp::kImag: return reinterpret(cast(x >> 32, u32), f32);
    case ScalarOp::kConj: ir::unreachable("complex arithmetic in a kernel");
    case ScalarOp::kNot: return x ^ -1;
    case ScalarOp::kAdd: return x + y;
    case ScalarOp::kSub: return x - y;
    case ScalarOp::kMul: return x * y;
    case ScalarOp::kScale: return choose((x == 0) | (y == 0), 0, x * y);
    case ScalarOp::kDiv: return x / y;
    case ScalarOp::kUnscale: return choose((x == 0) | (magnitude(y) == kInfinity), 0, x / y);
    case ScalarOp::kFloorDiv: return floor_divide(x, y).quotient;
    case ScalarOp::kRemainder: return floor_divide(x, y).remainder;
    case ScalarOp::kPow:
      return is_float(x) ? (is_wide ? wide::pow : pow)(x, y) : integer_power(x, y);
    case ScalarOp::kMax: return extremum(y < x, x, y);
    case ScalarOp::kMin: return extremum(x < y, x, y);
    case ScalarOp::kAtan2: return (is_wide ? wide::atan2 : atan2)(x, y);
    case ScalarOp::kComplex: return pack_complex(x, y);
    case ScalarOp::kAnd: return x & y;
    case ScalarOp::kOr: return x | y;
    case ScalarOp::kXor: return x ^ y;
    case ScalarOp::kShiftLeft: return shift_left(x, y);
    case ScalarOp::kShiftRight: return shift_right(x, y);
    case ScalarOp::kEqual: return x == y;
    case ScalarOp::kNotEqual: return x != y;
    case ScalarOp::kLess: return x < y;
    case ScalarOp::kLessEqual: return x <= y;
    case ScalarOp::kSelect: return choose(x, y, z);
    case ScalarOp::kConvert: return convert(x, to);
    case ScalarOp::kBitcast: return reinterpret(x, to);
    case ScalarOp::kStopGradient:
    case ScalarOp::kOpaque: return x;
    case ScalarOp::kThreefry: return threefry(x, y);
    case ScalarOp::kPhiloxHigh: return philox(x, y, z)[0];
    case ScalarOp::kPhiloxLow: return philox(x, y, z)[1];
  }
  ir::unreachable("scalar op");
}

}  // namespace
}  // namespace scalar

Term emit_scalar_op(ir::ScalarOp op, std::span<const Term> operands, DType from, DType to) {
  WEFT_CHECK((from != c64 && to != c64) || scalar::takes_complex(op, from, to));
  if (!ir::is_half(from) || scalar::takes_halves(op)) {
    return scalar::emit(op, operands, register_dtype(to));
  }
  std::vector<Term> widened;
  for (const Term operand : operands) widened.push_back(scalar::convert(operand, f32));
  return scalar::convert(scalar::emit(op, widened, f32), to);
}

Term add_product(Term total, Term x, Term y, bool zero_wins) {
  if (!ir::is_float(total.dtype())) return total + x * y;
  if (x.dtype() == u32) return x.builder->apply(Opcode::kPairsAdd, f32, {x, y, total});
  const Term sum = mul_add(x, y, total);
  return zero_wins ? choose((x == 0) | (y == 0), total, sum) : sum;
}

}  // namespace weft::backends
