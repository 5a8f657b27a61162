#include "ir/src/ops/float_format.h"

#include "ir/src/ops/ops.h"

#include "ir/src/ops/operands.h"

namespace weft::ir {

FloatFormat::FloatFormat(DType dtype) {
  const DType part = real_part(dtype);
  WEFT_CHECK(is_float(part));
  const int exponent_bits = part == f64 ? 11 : part == f16 ? 5 : 8;
  fraction_bits_ = 8 * byte_width(part) - 1 - exponent_bits;
  max_exponent_ = (1 << (exponent_bits - 1)) - 1;
}

Array is_normal(const Array& x) {
  const Array size = abs(x);
  return size >= FloatFormat(x.dtype()).smallest_normal() && size < INFINITY;
}

Array binade(const Array& x) {
  const Array bits = ir::bitcast(x, x.dtype() == f64 ? u64 : u32);
  return ir::bitcast(bits & highest(x.dtype()).bits, x.dtype());
}

// A step of just over half a unit in the last place rounds to the neighbour.
Array neighbour(const Array& x, int direction) {
  const FloatFormat format(x.dtype());
  const double epsilon = format.epsilon();
  const Array from = stop_gradient(x);
  const Array step = abs(from) * (epsilon / 2 * (1 + epsilon)) + format.smallest_normal() * epsilon;
  return where(isinf(from), from, from + direction * step);
}

}  // namespace weft::ir
