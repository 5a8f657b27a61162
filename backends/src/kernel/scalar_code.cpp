#include "backends/src/kernel/scalar_code.h"

#include <vector>

#include "backends/src/kernel/scalar/exact.h"
#include "backends/src/kernel/scalar/idioms.h"
#include "backends/src/kernel/scalar/transcendental.h"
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

/// Inline for f32; the C library's for f64.
template <class... Terms>
Term transcendental(Term (*inline_f32)(Term, Terms...), LibmFunction function, Term x,
                    Terms... rest) {
  return x.dtype() == f32 ? inline_f32(x, rest...) : call_libm(function, x, rest...);
}

Term sigmoid_f64(Term x) {
  const Term decay = call_libm(LibmFunction::kExp, -magnitude(x));
  return choose(x < 0, decay, 1) / (1 + decay);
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
  switch (op) {
    case ScalarOp::kNeg: return -x;
    case ScalarOp::kSign: return sign(x);
    case ScalarOp::kAbs: return is_float(x) ? magnitude(x) : choose(x < 0, -x, x);
    case ScalarOp::kFloor: return round_down(x);
    case ScalarOp::kCeil: return round_up(x);
    case ScalarOp::kRound: return round_to_even(x);
    case ScalarOp::kSqrt: return square_root(x);
    case ScalarOp::kRsqrt: return 1 / square_root(x);
    case ScalarOp::kExp: return transcendental(exp, LibmFunction::kExp, x);
    case ScalarOp::kExpm1: return transcendental(expm1, LibmFunction::kExpm1, x);
    case ScalarOp::kLog: return transcendental(log, LibmFunction::kLog, x);
    case ScalarOp::kLog1p: return transcendental(log1p, LibmFunction::kLog1p, x);
    case ScalarOp::kSin: return transcendental(sin, LibmFunction::kSin, x);
    case ScalarOp::kCos: return transcendental(cos, LibmFunction::kCos, x);
    case ScalarOp::kTan: return transcendental(tan, LibmFunction::kTan, x);
    case ScalarOp::kTanh: return transcendental(tanh, LibmFunction::kTanh, x);
    case ScalarOp::kSigmoid: return x.dtype() == f32 ? sigmoid(x) : sigmoid_f64(x);
    case ScalarOp::kErf: return transcendental(erf, LibmFunction::kErf, x);
    case ScalarOp::kErfInv: return transcendental(erf_inv, LibmFunction::kErfInv, x);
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
      return is_float(x) ? transcendental(pow, LibmFunction::kPow, x, y) : integer_power(x, y);
    case ScalarOp::kMax: return extremum(y < x, x, y);
    case ScalarOp::kMin: return extremum(x < y, x, y);
    case ScalarOp::kAtan2: return transcendental(atan2, LibmFunction::kAtan2, x, y);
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
  const Term sum = mul_add(x, y, total);
  return zero_wins ? choose((x == 0) | (y == 0), total, sum) : sum;
}

}  // namespace weft::backends
