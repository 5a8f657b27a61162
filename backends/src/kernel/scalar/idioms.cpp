#include "backends/src/kernel/scalar/idioms.h"

#include <algorithm>
#include <iterator>
#include <vector>

namespace weft::backends::scalar {
namespace {

Term unary(Opcode opcode, Term x) { return x.builder->apply(opcode, x.dtype(), {x}); }

Term sign_bit(Term x) {
  return bits_of(x) & (std::uint64_t{1} << (8 * ir::byte_width(x.dtype()) - 1));
}

}  // namespace

Term constant(Term like, const detail::Scalar& number) {
  return like.builder->literal(like.dtype(), number);
}

Term bits_of(Term x) {
  const int width = ir::byte_width(x.dtype());
  return reinterpret(x, width == 1 ? u8 : width == 2 ? u16 : width == 4 ? u32 : u64);
}

Term magnitude(Term x) { return unary(Opcode::kAbs, x); }
Term square_root(Term x) { return unary(Opcode::kSqrt, x); }
Term round_down(Term x) { return unary(Opcode::kFloor, x); }
Term round_up(Term x) { return unary(Opcode::kCeil, x); }
Term round_to_even(Term x) { return unary(Opcode::kRound, x); }
Term has_sign_bit(Term x) { return sign_bit(x) != 0; }

Term with_sign_of(Term size, Term sign) {
  return reinterpret(bits_of(size) | sign_bit(sign), size.dtype());
}

Term at_most(Term x, double limit) { return choose(limit < x, limit, x); }
Term at_least(Term x, double limit) { return choose(x < limit, limit, x); }

Rounded round_product(Term x, double factor, int bias) {
  // Around 1.5 * 2^23 the floats are the integers, so the sum itself does the rounding.
  const double shift = (x.dtype() == f32 ? 0x1.8p23 : 0x1.8p52) + bias;
  const Term shifted = mul_add(x, factor, shift);
  return {shifted - shift, bits_of(shifted)};
}

Term float_with_exponent(Term bits) {
  return bits.dtype() == u32 ? reinterpret(bits << 23, f32) : reinterpret(bits << 52, f64);
}

Term horner(Term x, Coefficients coefficients) {
  auto next = std::rbegin(coefficients);
  Term sum = constant(x, *next);
  while (++next != std::rend(coefficients)) sum = mul_add(sum, x, *next);
  return sum;
}

Term estrin(Term x, Coefficients coefficients) {
  std::vector<Term> terms;
  for (const double coefficient : coefficients) terms.push_back(constant(x, coefficient));
  for (Term power = x; terms.size() > 1; power = power * power) {
    for (std::size_t i = 0; i < terms.size(); i += 2) {
      terms[i / 2] = i + 1 < terms.size() ? mul_add(terms[i + 1], power, terms[i]) : terms[i];
    }
    terms.resize((terms.size() + 1) / 2);
  }
  return terms[0];
}

Term odd_polynomial(Term x, Coefficients coefficients) {
  const Term square = x * x;
  // At x = -0 the correction must be -0 too. If P(0) is negative, that takes a cube of +0.
  const Term cube = *coefficients.begin() < 0 ? mul_add(x, square, 0) : x * square;
  return mul_add(cube, horner(square, coefficients), x);
}

Term with_log_limits(Term x, Term usual) {
  return choose(x > 0, choose(x < kInfinity, usual, x),
                choose(x == 0, constant(x, -kInfinity), kNaN));
}

Term with_power_limits(Term x, Term y, Term power) {
  const Term is_whole = round_down(y) == y;
  const Term is_odd = is_whole & (round_down(y * 0.5) * 2 != y);
  const Term is_complex = (x < 0) & (x > -kInfinity) & (round_down(y) != y);
  const Term is_one = (y == 0) | (x == 1) | ((x == -1) & (magnitude(y) == kInfinity));
  const Term signed_power = choose(is_odd, with_sign_of(power, x), power);
  return choose(is_one, 1, choose(is_complex, kNaN, signed_power));
}

Term call_libm(LibmFunction function, Term x) {
  const auto number = static_cast<std::int64_t>(function);
  return cast(x.builder->apply(Opcode::kLibm, f64, {cast(x, f64)}, number), x.dtype());
}

Term call_libm(LibmFunction function, Term x, Term y) {
  const auto number = static_cast<std::int64_t>(function);
  return cast(x.builder->apply(Opcode::kLibm, f64, {cast(x, f64), cast(y, f64)}, number),
              x.dtype());
}

Term patch(Term usual, Term is_rare, absl::FunctionRef<Term()> rare) {
  KernelBuilder& builder = *usual.builder;
  const Term result = builder.variable(usual, std::max(usual.lanes(), is_rare.lanes()));
  builder.when_rarely(is_rare, [&] { builder.write(result, choose(is_rare, rare(), usual)); });
  return builder.read(result);
}

}  // namespace weft::backends::scalar
