#include "ir/src/ops/operands.h"

#include "ir/src/ops/ops.h"

#include <algorithm>

namespace weft::ir {
namespace {

using detail::Scalar;

void check_fits(const Operand& x, DType dtype) {
  if (!is_integer(dtype) || !is_number(x)) return;
  const Number* held = x.number() ? nullptr : Value::number_of(x.array());
  if (held != nullptr ? fits(*held, dtype).value_or(true) : fits(*x.number(), dtype)) return;
  fail(integer_text(held != nullptr ? *held->value : *x.number()), " does not fit ", dtype,
       ".\n  Use a wider dtype.");
}

bool is_chosen(const Operand& x) { return !x.number() && Value::number_of(x.array())->chosen; }

Array result_of_numbers(Operands operands, DType dtype, Computation compute, bool chosen) {
  const auto is_a_number = [](const Operand& x) { return is_number(x); };
  if (!std::ranges::all_of(operands, is_a_number)) return compute(dtype);
  chosen = chosen || std::ranges::any_of(operands, is_chosen);
  Array digits = compute(exact_dtype(dtype));
  if (!is_inexact(digits.dtype())) {
    // Integers lose nothing by settling, and an array of them should not shrink to meet another.
    if (digits.dtype() == boolean || digits.rank() > 0) return digits;
    return Number::wrap({.settled = digits, .exact = digits, .chosen = chosen});
  }
  const DType part = real_part(dtype);
  const Array plain = chosen && dtype != exact_dtype(dtype)
                          ? compute(dtype)
                          : convert(digits, is_complex(digits.dtype()) ? complex_of(part) : part);
  return Number::wrap({.settled = plain, .exact = digits, .chosen = chosen});
}

}  // namespace

std::string integer_text(const Scalar& number) {
  return number.real < 0 ? cat(static_cast<std::int64_t>(number.integer)) : cat(number.integer);
}

Array cast(const Operand& x, DType dtype) {
  const DType from = type_of(x).dtype;
  if (from != dtype && (is_key(from) || is_key(dtype))) {
    fail("cannot convert ", from, " to ", dtype,
         ".\n  Use random::key_data or random::wrap_key_data.");
  }
  if (from != dtype) check_fits(x, dtype);
  const auto& number = x.number();
  return number ? constant(dtype, *number) : convert(x.array(), dtype);
}

Array cast_with_room(const Operand& x, DType dtype, DType room) {
  if (room == dtype || !is_number(x)) return cast(x, room);
  const auto rounded = [&] { return convert(cast(x, dtype), room); };
  if (const auto& literal = x.number()) return fits(*literal, dtype) ? rounded() : cast(x, room);
  const Array whole = cast(x, room);
  if (dtype != f16) return fits(*Value::number_of(x.array()), dtype) == false ? whole : rounded();
  const Array size = abs(whole);
  return where(size >= kLeastNormalF16 && size <= kGreatestF16, rounded(), whole);
}

Array keeping_digits(Operands operands, DType dtype, Computation compute) {
  return result_of_numbers(operands, dtype, compute, /*chosen=*/false);
}

Array choosing_among(Operands operands, Computation compute) {
  return result_of_numbers(operands, common_dtype(operands), compute, /*chosen=*/true);
}

Array moving(const Operand& x, absl::FunctionRef<Array(const Array&)> f) {
  if (!is_number(x)) return f(x.array());
  return choosing_among({x}, [&](DType dtype) { return f(cast(x, dtype)); });
}

Array rounded_once(const char* name, const Operand& x, DTypeRule rule,
                   absl::FunctionRef<Array(const Array&)> f) {
  const OpScope scope(name, x.where());
  return keeping_digits({x}, rule(type_of(x).dtype),
                        [&](DType dtype) { return convert(f(cast(x, widened(dtype))), dtype); });
}

Array map_broadcasting(ScalarOp op, const Array& a, const Array& b) {
  const Operand x = a;
  const Operand y = b;
  const Shape shape = common_shape({x, y});
  return map(op, {stretch(a, shape), stretch(b, shape)});
}

Type type_of(const Operand& x) {
  const auto& number = x.number();
  return number ? Type{number->dtype, {}} : x.array().type();
}

Shape shape_of(const Operand& x) { return type_of(x).shape; }

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const int offset = count(result) - count(shorter);
  for (int i = 0; i < count(shorter); ++i) {
    std::int64_t& length = result[offset + i];
    if (length == 1) length = shorter[i];
    if (shorter[i] != 1 && shorter[i] != length) return std::nullopt;
  }
  return result;
}

Shape common_shape(Operands operands) {
  Shape shape;
  for (const Operand& x : operands) {
    std::optional<Shape> wider = broadcast_shapes(shape, shape_of(x));
    if (!wider) {
      fail("the shapes ", shape, " and ", shape_of(x), " do not broadcast together.\n",
           "  From the last axis backwards, lengths must be equal or 1.");
    }
    shape = std::move(*wider);
  }
  return shape;
}

Array stretch(const Array& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (broadcast_shapes(x.shape(), shape) != shape) {
    fail("cannot broadcast ", x.type(), " to ", shape, ".\n",
         "  From the last axis backwards, each length must be the target's, or 1.");
  }
  const int offset = count(shape) - x.rank();
  AxisList kept;
  for (int i = 0; i < x.rank(); ++i) {
    if (x.shape()[i] == shape[offset + i]) kept.push_back(offset + i);
  }
  return broadcast(ir::reshape(x, pick(shape, kept)), shape, kept);
}

int resolve_axis(int axis, const Type& of, int extra) {
  const int rank = of.rank() + extra;
  if (axis < -rank || axis >= rank) {
    fail("axis ", axis, " is out of range for ", of, ".\n  ",
         rank == 0 ? "A scalar has no axes." : cat("Use one from ", -rank, " to ", rank - 1, "."));
  }
  return axis < 0 ? axis + rank : axis;
}

AxisList resolve_axes(const Axes& axes, const Type& of) {
  if (!axes.list) return range(0, of.rank());
  AxisList resolved;
  for (const int given : *axes.list) {
    const int axis = resolve_axis(given, of);
    if (contains(resolved, axis)) fail(*axes.list, " names axis ", axis, " of ", of, " twice.");
    resolved.push_back(axis);
  }
  return resolved;
}

AxisList sorted_axes(const Axes& axes, const Type& of) {
  AxisList resolved = resolve_axes(axes, of);
  std::sort(resolved.begin(), resolved.end());
  return resolved;
}

Along::Along(const Operand& operand, std::optional<int> given) : x(operand.array()) {
  if (given) {
    axis = resolve_axis(*given, x.type());
  } else {
    x = moving(x, [](const Array& v) { return ir::reshape(v, {v.size()}); });
  }
}

Array spread(const Array& reduced, const Shape& shape, const AxisList& axes) {
  return broadcast(reduced, shape, other_axes(count(shape), axes));
}

}  // namespace weft::ir
