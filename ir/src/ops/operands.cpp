#include "ir/src/ops/operands.h"

#include <algorithm>

namespace weft::ir {
namespace {

using detail::Scalar;

/// A number raises an array's dtype only from a lower tier.
enum class Tier : std::uint8_t { kBool, kInteger, kFloat, kComplex };

Tier tier_of(DType dtype) {
  if (dtype == boolean) return Tier::kBool;
  if (is_integer(dtype)) return Tier::kInteger;
  return is_float(dtype) ? Tier::kFloat : Tier::kComplex;
}

DType default_dtype(const Scalar& number) {
  switch (number.kind) {
    case Scalar::Kind::kBool: return boolean;
    case Scalar::Kind::kSigned:
    case Scalar::Kind::kUnsigned: return i32;
    case Scalar::Kind::kFloat: return f32;
    case Scalar::Kind::kComplex: return c64;
  }
  unreachable("kind of number");
}

DType promote_integers(DType a, DType b) {
  if (kind_of(a) == kind_of(b)) return byte_width(a) > byte_width(b) ? a : b;
  const auto [with_sign, without] = is(a, kSignedKind) ? std::pair{a, b} : std::pair{b, a};
  if (byte_width(with_sign) > byte_width(without)) return with_sign;
  return without == u8 ? i16 : without == u16 ? i32 : without == u32 ? i64 : f64;
}

void check_fits(const Scalar& number, DType dtype) {
  if (!is_integer(dtype) || default_dtype(number) != i32) return;
  const Scalar stored = to_scalar(make_literal(dtype, number));
  if (stored.integer == number.integer && (stored.real < 0) == (number.real < 0)) return;
  fail(integer_text(number), " does not fit ", dtype, ".\n  Use a wider dtype.");
}

}  // namespace

DType promote(DType a, DType b) {
  if (a == b) return a;
  if (is_key(a) || is_key(b)) {
    fail("cannot combine ", a, " and ", b, ".\n  Read a key's words with random::key_data.");
  }
  if (is_complex(a) || is_complex(b)) return complex_of(promote(real_part(a), real_part(b)));
  if (tier_of(a) != tier_of(b)) return tier_of(a) > tier_of(b) ? a : b;
  if (is_integer(a)) return promote_integers(a, b);
  return a == f64 || b == f64 ? f64 : f32;
}

DType common_dtype(Operands operands) {
  std::optional<DType> of_arrays;
  std::optional<DType> of_numbers;
  for (const Operand& x : operands) {
    std::optional<DType>& common = x.number() ? of_numbers : of_arrays;
    const DType dtype = type_of(x).dtype;
    common = promote(common.value_or(dtype), dtype);
  }
  if (!of_arrays || !of_numbers) return of_arrays.value_or(of_numbers.value_or(f32));
  const bool adopts = !is_key(*of_arrays) && tier_of(*of_numbers) <= tier_of(*of_arrays);
  return adopts ? *of_arrays : promote(*of_arrays, *of_numbers);
}

DType common_dtype(const Arrays& arrays) {
  if (arrays.empty()) fail("needs at least one array.");
  DType dtype = arrays[0].dtype();
  for (const Array& x : arrays) dtype = promote(dtype, x.dtype());
  return dtype;
}

DType at_least_integer(DType dtype) {
  require(dtype, kValueKinds);
  return dtype == boolean ? i32 : dtype;
}

DType at_least_float(DType dtype) {
  require(dtype, kValueKinds);
  if (is_inexact(dtype)) return dtype;
  return byte_width(dtype) == 8 ? f64 : f32;
}

DType real_float(DType dtype) {
  require(dtype, kOrderedKinds);
  return at_least_float(dtype);
}

std::string integer_text(const Scalar& number) {
  return number.real < 0 ? cat(static_cast<std::int64_t>(number.integer)) : cat(number.integer);
}

void require(DType dtype, Kinds kinds) {
  if (is(dtype, kinds)) return;
  fail("not defined for ", dtype, ".\n  ",
       is_key(dtype) ? "Make keys with random::key, and read them with random::key_data."
                     : "Convert the operand with astype.");
}

Array cast(const Operand& x, DType dtype) {
  const DType from = type_of(x).dtype;
  if (from != dtype && (is_key(from) || is_key(dtype))) {
    fail("cannot convert ", from, " to ", dtype,
         ".\n  Use random::key_data or random::wrap_key_data.");
  }
  const auto& number = x.number();
  if (!number) return convert(x.array(), dtype);
  check_fits(*number, dtype);
  return constant(dtype, *number);
}

Array rounded_once(const char* name, const Operand& x, DTypeRule rule,
                   absl::FunctionRef<Array(const Array&)> f) {
  const OpScope scope(name, x.where());
  const DType dtype = rule(type_of(x).dtype);
  return convert(f(cast(x, widened(dtype))), dtype);
}

Type type_of(const Operand& x) {
  const auto& number = x.number();
  return number ? Type{default_dtype(*number), {}} : x.array().type();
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
  return other_axes(of.rank(), other_axes(of.rank(), resolve_axes(axes, of)));
}

Along::Along(const Operand& operand, std::optional<int> given) : x(operand.array()) {
  if (given) {
    axis = resolve_axis(*given, x.type());
  } else {
    x = ir::reshape(x, {x.size()});
  }
}

Array spread(const Array& reduced, const Shape& shape, const AxisList& axes) {
  return broadcast(reduced, shape, other_axes(count(shape), axes));
}

}  // namespace weft::ir
