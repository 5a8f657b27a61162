#include "ir/src/ops/ops.h"

#include <cmath>

#include "ir/src/ops/operands.h"

namespace weft {
namespace {

using detail::Scalar;
using ir::OpScope;

Array filled(const Type& type, int number) {
  ir::require(type.dtype, ir::kValueKinds);
  return ir::filled(type, number);
}

/// 0, 1, ..., size - 1 in any dtype.
Array counting(std::int64_t size, DType dtype) {
  if (ir::is_integer(dtype)) ir::check_positions_fit(size, dtype);
  const bool direct = ir::is_integer(dtype) && ir::byte_width(dtype) >= 4;
  return ir::convert(ir::iota(direct ? dtype : size > INT32_MAX ? i64 : i32, size), dtype);
}

const Scalar& bound(const Operand& x) {
  const auto& number = x.number();
  if (!number || number->kind == Scalar::Kind::kComplex) {
    ir::fail("the bounds and the step decide the shape, so they must be real C++ numbers.\n",
             "  Add an array to the result instead.");
  }
  return *number;
}

std::int64_t range_length(const Scalar& start, const Scalar& stop, const Scalar& step, bool whole) {
  if (step.real == 0) ir::fail("the step is 0.");
  const double length = std::ceil((stop.real - start.real) / step.real);
  if (!(length < 0x1p62)) ir::fail("cannot make a range of ", length, " elements.");
  if (!whole || length < 0) return static_cast<std::int64_t>(std::max(length, 0.0));
  // Doubles cannot tell large integers apart.
  const bool up = step.real > 0;
  const std::uint64_t span = up ? stop.integer - start.integer : start.integer - stop.integer;
  if (span == 0 || (length == 0 && static_cast<std::int64_t>(span) < 0)) return 0;
  return static_cast<std::int64_t>((span - 1) / (up ? step.integer : -step.integer) + 1);
}

/// `start + n * step` for an `n` within a range of integers, whose elements lie between its bounds.
Scalar element_of(const Scalar& start, const Scalar& step, std::int64_t n) {
  const std::uint64_t bits = start.integer + static_cast<std::uint64_t>(n) * step.integer;
  const bool is_large = start.real + static_cast<double>(n) * step.real > 0x1p62;
  return is_large ? Scalar(bits) : Scalar(static_cast<std::int64_t>(bits));
}

Array integer_range(const Scalar& start, const Scalar& step, std::int64_t length,
                    std::optional<DType> asked) {
  const Scalar last = element_of(start, step, std::max<std::int64_t>(length - 1, 0));
  const auto holds = [&](DType dtype) { return ir::fits(start, dtype) && ir::fits(last, dtype); };
  const DType dtype = asked.value_or(holds(i32) ? i32 : holds(i64) ? i64 : u64);
  if (length > 0 && !holds(dtype)) {
    ir::fail(ir::integer_text(ir::fits(start, dtype) ? last : start), " does not fit ", dtype,
             ".\n  Use a wider dtype.");
  }
  if (start.real == 0 && step.real == 1) return counting(length, dtype);
  // Whatever wraps on the way wraps back, since the elements fit.
  const Array steps = ir::convert(counting(length, length > INT32_MAX ? i64 : i32), dtype);
  return ir::constant(dtype, start) + steps * ir::constant(dtype, step);
}

}  // namespace

Array zeros(const Shape& shape, DType dtype, Location where) {
  const OpScope scope("zeros", where);
  return filled({dtype, shape}, 0);
}

Array ones(const Shape& shape, DType dtype, Location where) {
  const OpScope scope("ones", where);
  return filled({dtype, shape}, 1);
}

Array full(const Shape& shape, const Operand& value, std::optional<DType> dtype) {
  const OpScope scope("full", value.where());
  return ir::stretch(ir::cast(value, dtype.value_or(ir::type_of(value).dtype)), shape);
}

Array zeros_like(const Operand& x) {
  const OpScope scope("zeros_like", x.where());
  return filled(ir::type_of(x), 0);
}

Array ones_like(const Operand& x) {
  const OpScope scope("ones_like", x.where());
  return filled(ir::type_of(x), 1);
}

Array full_like(const Operand& x, const Operand& value) {
  const OpScope scope("full_like", x.where());
  const Type type = ir::type_of(x);
  return full(type.shape, value, type.dtype);
}

Array arange(const Operand& stop, std::optional<DType> dtype) {
  return arange({0, stop.where()}, stop, 1, dtype);
}

Array arange(const Operand& start, const Operand& stop, const Operand& step,
             std::optional<DType> dtype) {
  const OpScope scope("arange", start.where());
  const bool whole = !ir::is_inexact(ir::common_dtype({start, stop, step}));
  const DType result = dtype.value_or(whole ? i32 : f32);
  ir::require(result, ir::kNumberKinds);
  const std::int64_t length = range_length(bound(start), bound(stop), bound(step), whole);
  if (whole && ir::is_integer(result))
    return integer_range(bound(start), bound(step), length, dtype);
  if (bound(start).real == 0 && bound(step).real == 1) return counting(length, result);
  if (ir::is_integer(result) && length > 0) {
    for (const std::int64_t n : {std::int64_t{0}, length - 1}) {
      const double end = std::trunc(bound(start).real + static_cast<double>(n) * bound(step).real);
      if (ir::to_scalar(ir::make_literal(result, end)).real == end) continue;
      ir::fail(end, " does not fit ", result, ".\n  Use a wider dtype.");
    }
  }
  return ir::convert(ir::cast(start, f64) + counting(length, f64) * step, result);
}

Array linspace(const Operand& start, const Operand& stop, std::int64_t count,
               std::optional<DType> dtype) {
  const OpScope scope("linspace", start.where());
  const DType common = ir::common_dtype({start, stop});
  // As in arange, the C++ type of an integer bound is only that of a size.
  const bool sizes = start.number() && stop.number() && ir::is_integer(common);
  const DType result = dtype.value_or(sizes ? f32 : ir::at_least_float(common));
  ir::require(result, ir::kNumberKinds);
  const DType wide = ir::is_inexact(result) ? ir::widened(result) : f64;
  const Shape shape = ir::inserted(ir::common_shape({start, stop}), 0, count);
  const Array first = ir::cast(start, wide);
  const Array last = ir::cast(stop, wide);
  const Array steps = ir::broadcast(counting(count, wide), shape, {0});
  // Ends whose distance overflows are halved, which is exact.
  const Array unit = where(isinf(last - first), 2, ir::constant(wide, 1));
  const Array step = (last / unit - first / unit) / std::max<std::int64_t>(count - 1, 1);
  Array values = (first / unit + steps * step) * unit;
  if (count > 1) values = where(steps == count - 1, last, values);
  return ir::convert(ir::is_integer(result) ? floor(values) : values, result);
}

Array eye(std::int64_t size, DType dtype, Location where) {
  return eye(size, size, 0, dtype, where);
}

Array eye(std::int64_t rows, std::int64_t columns, std::int64_t k, DType dtype, Location where) {
  const OpScope scope("eye", where);
  const Shape shape{rows, columns};
  return ir::cast(ir::iota(i32, shape, 1) - ir::iota(i32, shape, 0) == k, dtype);
}

std::vector<Array> meshgrid(const std::vector<Array>& vectors, bool in_order, Location where) {
  const ir::OpScope scope("meshgrid", where);
  ir::AxisList axes = ir::range(0, ir::count(vectors));
  if (!in_order && axes.size() > 1) std::swap(axes[0], axes[1]);
  const Shape shape = ir::each(axes, [&](int i) {
    if (vectors[i].rank() != 1) ir::fail(vectors[i].type(), " is not a vector.");
    return vectors[i].size();
  });
  return ir::each(ir::range(0, ir::count(vectors)),
                  [&](int i) { return ir::broadcast(vectors[i], shape, {axes[i]}); });
}

std::int64_t detail::common_length(const std::vector<std::size_t>& lengths, Location where) {
  const ir::OpScope scope("array", where);
  for (const std::size_t length : lengths) {
    if (length != lengths[0]) ir::fail("the rows must have one length, but have ", lengths, ".");
  }
  return lengths.empty() ? 0 : static_cast<std::int64_t>(lengths[0]);
}

Array array(detail::Rows<Array> rows, Location where) {
  const ir::OpScope scope("array", where);
  ir::Arrays elements;
  std::vector<std::size_t> lengths;
  for (const auto& row : rows) {
    elements.insert(elements.end(), row);
    lengths.push_back(row.size());
  }
  const Shape matrix{ir::count(lengths), detail::common_length(lengths, where)};
  const Array stacked = stack(elements);
  return reshape(stacked, ir::join(matrix, ir::sublist(stacked.shape(), 1)));
}

}  // namespace weft
