#include "rng/src/unit.h"

#include "ir/src/ops/ops.h"

#include <cmath>

#include "ir/src/ops/float_format.h"
#include "rng/src/stream.h"

namespace weft::random {
namespace {

DType float_of(const Array& bits) { return bits.dtype() == u64 ? f64 : f32; }
int width_of(const Array& bits) { return 8 * ir::byte_width(bits.dtype()); }
int dropped_width(const Array& bits) {
  return width_of(bits) - ir::FloatFormat(float_of(bits)).fraction_bits();
}

}  // namespace

Shape draw_shape(const Shape& shape, ir::Operands parameters) {
  Shape common = ir::common_shape(parameters);
  if (shape.empty()) return common;
  if (ir::broadcast_shapes(common, shape) != shape) {
    ir::fail("parameters of shape ", common, " do not broadcast to the shape ", shape, ".");
  }
  return shape;
}

Shape vectors_shape(const Shape& shape, const Operand& parameters) {
  const Type type = ir::type_of(parameters);
  if (type.rank() == 0 || type.shape.back() == 0) {
    ir::fail(type, " has no outcomes along a last axis.");
  }
  return draw_shape(shape.empty() ? shape : ir::join(shape, Shape{type.shape.back()}),
                    {parameters});
}

DType draw_dtype(DType dtype) {
  if (!ir::is_float(dtype)) ir::fail("cannot draw ", dtype, ".\n  Ask for a float dtype.");
  return ir::widened(dtype);
}

Array unit(const Operand& key, const Shape& shape, DType dtype) {
  return unit_of(Stream(key).draw(shape, dtype == f64 ? u64 : u32));
}

Array unit_of(const Array& bits) {
  const DType dtype = float_of(bits);
  return ir::bitcast((bits >> dropped_width(bits)) | ir::make_literal(dtype, 1).bits, dtype) - 1;
}

Array dropped_from_unit(const Array& bits) {
  const Array dropped = ir::convert(bits & ((1 << dropped_width(bits)) - 1), i32);
  return ir::convert(dropped, float_of(bits)) * std::ldexp(1, -width_of(bits));
}

Array waiting_time(const Array& u) {
  return -log(where(u == 0, ir::FloatFormat(u.dtype()).epsilon() / 2, u));
}

}  // namespace weft::random
