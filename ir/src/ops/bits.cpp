// The elementwise ops that look at how a number is stored.
#include "ir/src/ops/ops.h"

#include <cstdint>

#include "ir/src/ops/operands.h"

namespace weft {
namespace {

using ir::OpScope;

DType unsigned_like(DType dtype) {
  const int bytes = ir::byte_width(dtype);
  return bytes == 1 ? u8 : bytes == 2 ? u16 : bytes == 4 ? u32 : u64;
}

int bit_width(const Array& x) { return 8 * ir::byte_width(x.dtype()); }

/// The ones of each pair, of each four and of each byte, and then the sum of the bytes.
Array ones_in(Array x) {
  const auto repeated = [&](std::uint64_t byte) {
    return ir::constant(x.dtype(), byte * (UINT64_MAX / 255));
  };
  x -= (x >> 1) & repeated(0x55);
  x = (x & repeated(0x33)) + ((x >> 2) & repeated(0x33));
  return ((x + (x >> 4)) & repeated(0x0f)) * repeated(1) >> (bit_width(x) - 8);
}

/// The ones in `select` of the integer's bits.
Array count_bits(const char* name, const Operand& x, Array (*select)(Array)) {
  const OpScope scope(name, x.where());
  const DType dtype = ir::type_of(x).dtype;
  ir::require(dtype, ir::kIntegerKinds);
  return ir::convert(ones_in(select(ir::bitcast(ir::cast(x, dtype), unsigned_like(dtype)))), dtype);
}

}  // namespace

Array popcount(const Operand& x) {
  return count_bits("popcount", x, [](Array bits) { return bits; });
}

Array countl_zero(const Operand& x) {
  return count_bits("countl_zero", x, [](Array bits) {
    for (int shift = 1; shift < bit_width(bits); shift *= 2) bits |= bits >> shift;
    return ~bits;
  });
}

Array countr_zero(const Operand& x) {
  return count_bits("countr_zero", x, [](Array bits) {
    bits = ~bits & (bits - 1);
    return bits;
  });
}

Array signbit(const Operand& x) {
  const OpScope scope("signbit", x.where());
  const Array v = ir::exact(x.array());
  ir::require(v.dtype(), ir::kOrderedKinds);
  if (!ir::is_float(v.dtype())) return v < 0;
  return ir::bitcast(v, unsigned_like(v.dtype())) >> (bit_width(v) - 1) != 0;
}

Array copysign(const Operand& magnitude, const Operand& sign) {
  const OpScope scope("copysign", magnitude.where());
  const DType common = ir::real_float(ir::common_dtype({magnitude, sign}));
  return ir::keeping_digits({magnitude, sign}, common, [&](DType dtype) {
    const Array x = ir::cast(magnitude, dtype);
    return where(signbit(x) == signbit(sign), x, -x);
  });
}

// Away from zero, the next float has the next bit pattern.
Array nextafter(const Operand& from, const Operand& toward) {
  const OpScope scope("nextafter", from.where());
  const DType dtype = ir::real_float(ir::common_dtype({from, toward}));
  const Array x = stop_gradient(ir::cast(from, dtype));
  const Array y = stop_gradient(ir::cast(toward, dtype));
  const Array bits = ir::bitcast(where(x == 0, copysign(x, y), x), unsigned_like(dtype));
  const Array next = ir::bitcast(where(x == 0 || (x < y) == (x > 0), bits + 1, bits - 1), dtype);
  return where(x == y, y, where(isnan(x) || isnan(y), x + y, next));
}

}  // namespace weft
