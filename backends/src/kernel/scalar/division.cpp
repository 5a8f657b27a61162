#include "backends/src/kernel/scalar/exact.h"
#include "backends/src/kernel/scalar/idioms.h"

namespace weft::backends::scalar {
namespace {

/// C's fmod. For f32 with a quotient below 2^28, every step in f64 is exact but the division, and
/// that cannot round up to an integer.
Term truncated_remainder(Term x, Term y) {
  const auto from_libm = [&] { return call_libm(LibmFunction::kFmod, x, y); };
  if (x.dtype() == f64) return from_libm();
  const Term a = cast(magnitude(x), f64);
  const Term b = cast(magnitude(y), f64);
  const Term quotient = a / b;
  const Term size = cast(a - round_down(quotient) * b, f32);
  return patch(with_sign_of(size, x), (quotient >= 0x1p28) | (magnitude(y) == kInfinity),
               from_libm);
}

/// Whether truncation has rounded the quotient up.
Term overshoots(Term remainder, Term y) { return (remainder != 0) & ((remainder < 0) ^ (y < 0)); }

Division divide_floats(Term x, Term y) {
  const Term rest = truncated_remainder(x, y);
  const Term steps_back = overshoots(rest, y);
  const Term truncated = (x - rest) / y;
  const Term quotient = choose(steps_back, truncated - 1, truncated);
  const Term below = round_down(quotient);
  const Term whole = choose(quotient - below > 0.5, below + 1, below);
  const Term zero = constant(x, 0);
  return {choose(y == 0, x / y, choose(quotient == 0, with_sign_of(zero, x / y), whole)),
          choose(rest == 0, with_sign_of(zero, y), choose(steps_back, rest + y, rest))};
}

// The divisors that could trap are replaced by 1, which leaves the right remainder.

Division divide_unsigned(Term x, Term y) {
  const Term divisor = choose(y == 0, 1, y);
  return {choose(y == 0, 0, x / divisor), x % divisor};
}

Division divide_signed(Term x, Term y) {
  const Term may_trap = (y == 0) | (y == -1);
  const Term divisor = choose(may_trap, 1, y);
  const Term truncated = x / divisor;
  const Term rest = x - truncated * divisor;
  const Term steps_back = overshoots(rest, y);
  return {choose(may_trap, x * y, truncated - cast(steps_back, x.dtype())),
          choose(steps_back, rest + y, rest)};
}

}  // namespace

Division floor_divide(Term x, Term y) {
  if (ir::is_float(x.dtype())) return divide_floats(x, y);
  return ir::is(x.dtype(), ir::kSignedKind) ? divide_signed(x, y) : divide_unsigned(x, y);
}

}  // namespace weft::backends::scalar
