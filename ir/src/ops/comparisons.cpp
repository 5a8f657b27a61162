// Comparisons and tests. Promotion may round, so a comparison finds its own way to be exact.
#include "ir/src/ops/ops.h"

#include <cmath>

#include "ir/src/ops/operands.h"

namespace weft {
namespace {

using detail::Scalar;
using ir::OpScope;
using ir::ScalarOp;

Array compare_in(DType dtype, ScalarOp op, const Array& a, const Array& b) {
  return ir::map_broadcasting(op, ir::convert(a, dtype), ir::convert(b, dtype));
}

/// For a u64 and a signed integer, in either order.
Array compare_across_signs(ScalarOp op, const Array& a, const Array& b) {
  const bool first_is_signed = a.dtype() != u64;
  const bool if_negative = op == ScalarOp::kNotEqual || (op != ScalarOp::kEqual && first_is_signed);
  return where((first_is_signed ? a : b) < 0, if_negative, compare_in(u64, op, a, b));
}

/// For a 64-bit integer and a float, in either order. Rounding keeps their order or makes a tie,
/// and a float that ties is a whole number.
Array compare_long_with_float(ScalarOp op, const Array& a, const Array& b) {
  const DType integer = ir::is_integer(a.dtype()) ? a.dtype() : b.dtype();
  // The largest integers would round to a power of two that their dtype does not hold.
  const double most = std::nextafter(ir::to_scalar(ir::highest(integer)).real, 0);
  const auto rounded = [&](const Array& x) {
    return x.dtype() == integer ? minimum(ir::convert(x, f64), most) : ir::convert(x, f64);
  };
  const Array x = rounded(a);
  const Array y = rounded(b);
  return where(x == y, compare_in(integer, op, a, b), compare_in(f64, op, x, y));
}

Array compare_arrays(ScalarOp op, const Array& a, const Array& b) {
  const DType both = ir::promote(a.dtype(), b.dtype());
  const bool first_is_integer = ir::is_integer(a.dtype());
  const bool second_is_integer = ir::is_integer(b.dtype());
  if (!ir::is_inexact(both) || (!first_is_integer && !second_is_integer)) {
    return compare_in(both, op, a, b);
  }
  if (first_is_integer && second_is_integer) return compare_across_signs(op, a, b);
  if (ir::is_complex(both)) {
    const Array same = real(a) == real(b) && imag(first_is_integer ? b : a) == 0;
    return op == ScalarOp::kEqual ? same : !same;
  }
  switch (ir::byte_width((first_is_integer ? a : b).dtype())) {
    case 1: return compare_in(both, op, a, b);
    case 2: return compare_in(ir::widened(both), op, a, b);
    case 4: return compare_in(f64, op, a, b);
    default: return compare_long_with_float(op, a, b);
  }
}

bool is_exactly(const Scalar& number, DType dtype) {
  if (ir::is_complex(number.dtype)) return false;
  const Scalar stored = ir::to_scalar(ir::make_literal(dtype, number));
  if (stored.real != number.real) return false;
  // Beyond 2^53 two different integers may have the same `real`.
  const bool both_integers = ir::is_integer(dtype) && ir::is_integer(number.dtype);
  return both_integers ? stored.integer == number.integer
                       : std::abs(number.real) < 0x1p53 ||
                             (ir::is_inexact(dtype) && ir::is_inexact(number.dtype));
}

/// The array that stands for `x` when it is compared with `other`.
Array comparand(const Operand& x, const Operand& other) {
  if (!ir::is_number(x)) return x.array();
  const DType own = ir::type_of(x).dtype;
  const DType theirs = ir::type_of(other).dtype;
  if (!ir::is_number(other) && ir::is_inexact(own) && ir::is_inexact(theirs)) {
    // So that x == 0.1 holds for an x that was made from 0.1.
    const DType dtype = ir::common_dtype({x, other});
    return ir::cast_with_room(x, dtype, ir::dtype_with_room(dtype, {x}));
  }
  if (const auto& literal = x.number()) {
    if (is_exactly(*literal, theirs)) return ir::constant(theirs, *literal);
    if (own == f32 && is_exactly(*literal, f32)) return ir::constant(f32, *literal);
  }
  return ir::cast(x, ir::exact_dtype(own));
}

Array compare(const char* name, ScalarOp op, const Operand& a, const Operand& b) {
  const OpScope scope(name, a.where());
  ir::require(ir::promote(ir::type_of(a).dtype, ir::type_of(b).dtype), ir::info(op).accepts);
  const Array x = comparand(a, b);
  return compare_arrays(op, x, comparand(b, a));
}

}  // namespace

Array equal(const Operand& a, const Operand& b) { return compare("equal", ScalarOp::kEqual, a, b); }

Array not_equal(const Operand& a, const Operand& b) {
  return compare("not_equal", ScalarOp::kNotEqual, a, b);
}

Array less(const Operand& a, const Operand& b) { return compare("less", ScalarOp::kLess, a, b); }

Array less_equal(const Operand& a, const Operand& b) {
  return compare("less_equal", ScalarOp::kLessEqual, a, b);
}

Array greater(const Operand& a, const Operand& b) {
  return compare("greater", ScalarOp::kLess, b, a);
}

Array greater_equal(const Operand& a, const Operand& b) {
  return compare("greater_equal", ScalarOp::kLessEqual, b, a);
}

Array isnan(const Operand& x) {
  const OpScope scope("isnan", x.where());
  ir::require(ir::type_of(x).dtype, ir::kValueKinds);
  return not_equal(x, x);
}

Array isinf(const Operand& x) {
  const OpScope scope("isinf", x.where());
  if (ir::is_complex(ir::type_of(x).dtype)) return isinf(real(x)) || isinf(imag(x));
  return abs(x) == INFINITY;
}

Array isfinite(const Operand& x) {
  const OpScope scope("isfinite", x.where());
  if (ir::is_complex(ir::type_of(x).dtype)) return isfinite(real(x)) && isfinite(imag(x));
  return abs(x) < INFINITY;
}

Array isclose(const Operand& a, const Operand& b, double rtol, double atol) {
  const OpScope scope("isclose", a.where());
  const DType common = ir::common_dtype({a, b});
  const bool has_integer =
      ir::is_integer(ir::type_of(a).dtype) || ir::is_integer(ir::type_of(b).dtype);
  const DType near =
      has_integer ? ir::promote(common, f64) : ir::widened(ir::at_least_float(common));
  const DType dtype = ir::dtype_with_room(near, {a, b});
  const Array x = ir::cast(a, dtype);
  const Array y = ir::cast(b, dtype);
  return x == y || (isfinite(y) && abs(x - y) <= atol + rtol * abs(y));
}

}  // namespace weft
