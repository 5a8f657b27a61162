#include "backends/src/kernel/scalar/exact.h"
#include "backends/src/kernel/scalar/idioms.h"

namespace weft::backends::scalar {
namespace {

// An f16 has 13 fewer fraction bits than an f32, and an exponent bias that is 112 lower.
constexpr int kDroppedBits = 13;
constexpr int kRebias = 112 << 23;
constexpr int kF16Infinity = 0x7c00;
constexpr int kF16NaN = 0x7e00;
constexpr int kF16SmallestNormal = 0x0400;
constexpr int kBF16NaN = 0x7fc0;
constexpr int kHalfSign = 0x8000;

Term widen_half(Term half) {
  const Term bits = cast(half, i32);
  if (half.dtype() == bf16) return reinterpret(bits << 16, f32);
  if (half.builder->converts_halves()) return half.builder->apply(Opcode::kConvert, f32, {half}, 1);
  const Term size = bits & (kHalfSign - 1);
  const Term rebias = choose(size < kF16Infinity, constant(size, kRebias), 2 * kRebias);
  const Term normal = reinterpret((size << kDroppedBits) + rebias, f32);
  return with_sign_of(choose(size < kF16SmallestNormal, cast(size, f32) * 0x1p-24, normal),
                      reinterpret(bits << 16, f32));
}

/// bits / 2^count, rounded half to even.
Term drop_bits(Term bits, int count) {
  return (bits + ((bits >> count) & 1) + ((1 << (count - 1)) - 1)) >> count;
}

Term f16_bits(Term size) {
  // The floats after 0.5 are spaced as the subnormal f16s are, so the sum does the rounding.
  const Term subnormal = bits_of(size + 0.5) - bits_of(constant(size, 0.5));
  const Term normal = drop_bits(bits_of(size) - kRebias, kDroppedBits);
  return choose(size < 0x1p-14, subnormal, choose(size < 0x1p16, normal, kF16Infinity));
}

Term narrow_to_half(Term x, DType to) {
  if (x.builder->converts_halves()) return x.builder->apply(Opcode::kConvert, to, {x}, 1);
  const Term size = magnitude(x);
  const Term bits = to == f16 ? choose(x == x, f16_bits(size), kF16NaN)
                              : choose(x == x, drop_bits(bits_of(size), 16), kBF16NaN);
  return cast(bits | ((bits_of(x) >> 16) & kHalfSign), to);
}

Term saturate(Term x, DType to) {
  const Term highest = x.builder->literal(ir::highest(to));
  // As a float the highest integer may round up, and then it does not fit.
  const Term top = constant(x, ir::to_scalar(ir::highest(to)));
  const Term fits = choose(x < top, at_least(x, ir::to_scalar(ir::lowest(to)).real), 0);
  return choose(x >= top, highest, cast(fits, to));
}

}  // namespace

Term convert(Term x, DType to) {
  if (x.dtype() == to) return x;
  if (ir::is_half(x.dtype())) return convert(widen_half(x), to);
  if (ir::is_half(to)) return narrow_to_half(cast(x, f32), to);
  if (to == boolean) return x != 0;
  return ir::is_float(x.dtype()) && ir::is_integer(to) ? saturate(x, to) : cast(x, to);
}

}  // namespace weft::backends::scalar
