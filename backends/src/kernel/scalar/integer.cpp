#include <algorithm>

#include "backends/src/kernel/scalar/exact.h"
#include "backends/src/kernel/scalar/idioms.h"

namespace weft::backends::scalar {
namespace {

int bit_width(Term x) { return 8 * ir::byte_width(x.dtype()); }
bool is_signed(Term x) { return ir::is(x.dtype(), ir::kSignedKind); }

/// A negative count reads as a huge one.
Term is_in_range(Term count) { return bits_of(count) < bit_width(count); }
Term limited(Term count) { return choose(is_in_range(count), count, bit_width(count) - 1); }

/// These two square and multiply, reading the exponent as unsigned.
Term fixed_power(Term base, std::uint64_t exponent) {
  Term result = constant(base, 1);
  for (; exponent != 0; exponent /= 2, base = base * base) {
    if (exponent % 2 == 1) result = result * base;
  }
  return result;
}

Term variable_power(Term x, Term exponent) {
  KernelBuilder& builder = *x.builder;
  const Term result = builder.variable(constant(x, 1), std::max(x.lanes(), exponent.lanes()));
  const Term base = builder.variable(x, x.lanes());
  builder.loop(bit_width(x), [&](Term bit) {
    const Term factor = builder.read(base);
    const Term is_set = ((exponent >> cast(bit, x.dtype())) & 1) != 0;
    builder.write(result, builder.read(result) * choose(is_set, factor, 1));
    builder.write(base, factor * factor);
  });
  return builder.read(result);
}

}  // namespace

Term shift_left(Term x, Term count) { return choose(is_in_range(count), x << limited(count), 0); }

Term shift_right(Term x, Term count) {
  const Term shifted = x >> limited(count);
  return is_signed(x) ? shifted : choose(is_in_range(count), shifted, 0);
}

Term integer_power(Term x, Term y) {
  const Instruction exponent = (*y.builder)[y];
  const Term power = exponent.opcode == Opcode::kLiteral
                         ? fixed_power(x, static_cast<std::uint64_t>(exponent.immediate))
                         : variable_power(x, y);
  // A negative power is truncated towards zero, so only 1 and -1 survive it.
  return is_signed(x) ? choose((y < 0) & (x != 1) & (x != -1), 0, power) : power;
}

}  // namespace weft::backends::scalar
