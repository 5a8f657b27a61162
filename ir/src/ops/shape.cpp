#include "ir/src/ops/ops.h"

#include <algorithm>

#include "ir/src/core/limits.h"
#include "ir/src/ops/operands.h"

namespace weft {
namespace {

using ir::Arrays;
using ir::AxisList;
using ir::fail;
using ir::OpScope;

/// Repeats an axis: as a whole (abab) or element by element (aabb).
Array repeat_axis(const Array& x, int axis, std::int64_t count, bool whole) {
  if (count < 0) fail("cannot repeat ", count, " times.");
  if (count == 1) return x;
  Shape shape = x.shape();
  shape[axis] *= count;
  return ir::moving(x, [&](const Array& v) {
    return ir::reshape(ir::broadcast_axis(v, whole ? axis : axis + 1, count), shape);
  });
}

using Widths = std::vector<std::pair<std::int64_t, std::int64_t>>;

/// `margin(x, axis, first, width)` gives what lies at those positions, which are outside `x`.
Array pad_with(Array x, const Widths& widths,
               absl::FunctionRef<Array(const Array&, int, std::int64_t, std::int64_t)> margin) {
  if (widths.size() != 1 && ir::count(widths) != x.rank()) {
    fail(widths.size(), " pairs of widths do not suit ", x.type(),
         ".\n  Give one for each axis, or one for all.");
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto [before, after] = widths[widths.size() == 1 ? 0 : axis];
    if (before < 0 || after < 0) {
      fail("the widths ", Shape{before, after}, " are negative.\n  To crop, index with a Slice.");
    }
    Arrays parts{x};
    if (before > 0) parts.insert(parts.begin(), margin(x, axis, -before, before));
    if (after > 0) parts.push_back(margin(x, axis, x.shape(axis), after));
    x = ir::concat(parts, axis);
  }
  return x;
}

/// The position inside an axis that each position outside it repeats.
Array folded(const Array& positions, std::int64_t length, PadMode mode) {
  if (mode == PadMode::kEdge || length == 1) return clip(positions, 0, length - 1);
  if (mode == PadMode::kWrap) return positions % length;
  const std::int64_t period = mode == PadMode::kReflect ? 2 * length - 2 : 2 * length;
  const Array phase = positions % period;
  return where(phase < length, phase, period - phase - (mode == PadMode::kReflect ? 0 : 1));
}

Array reshaped(const Operand& x, const Shape& shape) {
  return ir::moving(x, [&](const Array& v) { return ir::reshape(v, shape); });
}

Array transposed(const Operand& x, const AxisList& order) {
  return ir::moving(x, [&](const Array& v) { return ir::transpose(v, order); });
}

/// `join` of the parts in their common dtype.
Array joined(const Arrays& parts, absl::FunctionRef<Array(const Arrays&)> join) {
  if (parts.empty()) fail("needs at least one array.");
  const std::vector<Operand> operands(parts.begin(), parts.end());
  return ir::choosing_among(ir::references_to(operands), [&](DType dtype) {
    return join(ir::each(operands, [&](const Operand& x) { return ir::cast(x, dtype); }));
  });
}

void check_part_count(std::int64_t parts) {
  if (parts > ir::kMaxParts) {
    fail("an op may return ", ir::kMaxParts, " arrays, not ", parts, ".\n",
         "  Go over the axis with scan or vmap.");
  }
}

}  // namespace

Array Array::reshape(const Shape& shape, Location where) const {
  return weft::reshape({*this, where}, shape);
}

Array reshape(const Operand& x, const Shape& shape) {
  const OpScope scope("reshape", x.where());
  const Array source = x.array();
  Type result{source.dtype(), shape};
  if (const int unknown = ir::position(shape, -1); unknown >= 0) {
    result.shape[unknown] = 1;
    if (ir::contains(result.shape, -1)) fail("only one length of ", shape, " may be -1.");
    ir::check_size(result);
    result.shape[unknown] = result.size() == 0 ? -1 : source.size() / result.size();
  }
  if (result.size() != source.size() || ir::contains(result.shape, -1)) {
    fail("cannot arrange the ", source.size(), " elements of ", source.type(), " as ", shape, ".");
  }
  return reshaped(x, result.shape);
}

Array ravel(const Operand& x) {
  const OpScope scope("ravel", x.where());
  return reshaped(x, {ir::type_of(x).size()});
}

Array expand_dims(const Operand& x, int axis) {
  const OpScope scope("expand_dims", x.where());
  const Array source = x.array();
  const int at = ir::resolve_axis(axis, source.type(), 1);
  return reshaped(x, ir::inserted(source.shape(), at, 1));
}

Array squeeze(const Operand& x, const Axes& axes) {
  const OpScope scope("squeeze", x.where());
  const Array source = x.array();
  AxisList removed;
  for (const int axis : ir::resolve_axes(axes, source.type())) {
    if (source.shape()[axis] == 1) {
      removed.push_back(axis);
    } else if (axes.list) {
      fail("axis ", axis, " of ", source.type(), " does not have length 1.");
    }
  }
  return reshaped(x, ir::pick(source.shape(), ir::other_axes(source.rank(), removed)));
}

Array broadcast_to(const Operand& x, const Shape& shape) {
  const OpScope scope("broadcast_to", x.where());
  return ir::moving(x, [&](const Array& v) { return ir::stretch(v, shape); });
}

Array transpose(const Operand& x, const Axes& axes) {
  const OpScope scope("transpose", x.where());
  const Array source = x.array();
  AxisList order = ir::resolve_axes(axes, source.type());
  if (!axes.list) std::reverse(order.begin(), order.end());
  return transposed(x, order);
}

Array swapaxes(const Operand& x, int a, int b) {
  const OpScope scope("swapaxes", x.where());
  const Array source = x.array();
  AxisList order = ir::range(0, source.rank());
  const int first = ir::resolve_axis(a, source.type());
  const int second = ir::resolve_axis(b, source.type());
  std::swap(order[first], order[second]);
  return transposed(x, order);
}

Array moveaxis(const Operand& x, int from, int to) {
  const OpScope scope("moveaxis", x.where());
  return ir::moving(x, [&](const Array& v) {
    return ir::move_axis(v, ir::resolve_axis(from, v.type()), ir::resolve_axis(to, v.type()));
  });
}

Array flip(const Operand& x, const Axes& axes) {
  const OpScope scope("flip", x.where());
  const Array source = x.array();
  std::vector<Index> slices(source.rank(), Slice{});
  for (const int axis : ir::resolve_axes(axes, source.type())) slices[axis] = Slice{.step = -1};
  return source[slices];
}

Array roll(const Operand& x, std::int64_t shift, std::optional<int> axis) {
  const OpScope scope("roll", x.where());
  const ir::Along line(x, axis);
  if (line.length() == 0 || shift % line.length() == 0) return x.array();
  const Arrays parts = split_at(line.x, {-(shift % line.length())}, line.axis);
  return reshaped(concatenate({parts[1], parts[0]}, line.axis), ir::shape_of(x));
}

Array concatenate(const std::vector<Array>& parts, int axis, Location where) {
  const OpScope scope("concatenate", where);
  return joined(parts, [&](const Arrays& alike) {
    return ir::concat(alike, ir::resolve_axis(axis, alike[0].type()));
  });
}

Array stack(const std::vector<Array>& parts, int axis, Location where) {
  const OpScope scope("stack", where);
  const auto expanded = [&](const Array& x) {
    if (x.shape() != parts[0].shape()) {
      fail("the shapes of ", parts[0].type(), " and ", x.type(), " differ.");
    }
    return expand_dims(x, axis);
  };
  return joined(parts,
                [&](const Arrays& alike) { return concatenate(ir::each(alike, expanded), axis); });
}

std::vector<Array> split(const Operand& x, std::int64_t count, int axis) {
  const OpScope scope("split", x.where());
  const ir::Along line(x, axis);
  if (count < 1 || line.length() % count != 0) {
    fail("axis ", axis, " of ", line.x.type(), " does not divide into ", count,
         " equal parts.\n  Give the positions to split_at instead.");
  }
  check_part_count(count);
  std::vector<std::int64_t> positions;
  for (std::int64_t i = 1; i < count; ++i) positions.push_back(i * (line.length() / count));
  return split_at(x, positions, axis);
}

std::vector<Array> split_at(const Operand& x, const std::vector<std::int64_t>& positions,
                            int axis) {
  const OpScope scope("split_at", x.where());
  const ir::Along line(x, axis);
  std::vector<Index> slices(line.axis + 1, Slice{});
  std::int64_t start = 0;
  return ir::each(ir::join(positions, Shape{line.length()}), [&](std::int64_t stop) {
    slices.back() = Slice{std::exchange(start, stop), stop};
    return line.x[slices];
  });
}

std::vector<Array> unstack(const Operand& x, int axis) {
  const OpScope scope("unstack", x.where());
  const ir::Along line(x, axis);
  check_part_count(line.length());
  Arrays parts;
  for (std::int64_t i = 0; i < line.length(); ++i) parts.push_back(take(line.x, i, line.axis));
  return parts;
}

Array tile(const Operand& x, const std::vector<std::int64_t>& counts) {
  const OpScope scope("tile", x.where());
  Array result = x.array();
  while (result.rank() < ir::count(counts)) result = expand_dims(result, 0);
  const int first = result.rank() - ir::count(counts);
  for (int i = 0; i < ir::count(counts); ++i) {
    result = repeat_axis(result, first + i, counts[i], /*whole=*/true);
  }
  return result;
}

Array repeat(const Operand& x, std::int64_t count, std::optional<int> axis) {
  const OpScope scope("repeat", x.where());
  const ir::Along line(x, axis);
  return repeat_axis(line.x, line.axis, count, /*whole=*/false);
}

Array pad(const Operand& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
          const Operand& value) {
  const OpScope scope("pad", x.where());
  const Array fill = ir::cast(value, ir::type_of(x).dtype);
  if (fill.rank() != 0) fail("the value must be a scalar, not ", fill.type(), ".");
  return pad_with(x.array(), widths, [&](const Array& v, int axis, auto /*first*/, auto width) {
    Shape shape = v.shape();
    shape[axis] = width;
    return ir::broadcast(fill, shape, {});
  });
}

Array pad(const Operand& x, const Widths& widths, PadMode mode) {
  const OpScope scope("pad", x.where());
  return pad_with(x.array(), widths, [&](const Array& v, int axis, auto first, auto width) {
    if (v.shape(axis) == 0) fail("axis ", axis, " of ", v.type(), " has no element to repeat.");
    return take(v, folded(ir::iota(i64, width) + first, v.shape(axis), mode), axis);
  });
}

std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays, Location where) {
  const OpScope scope("broadcast_arrays", where);
  const std::vector<Operand> operands(arrays.begin(), arrays.end());
  const Shape shape = ir::common_shape(ir::references_to(operands));
  return ir::each(arrays, [&](const Array& x) { return broadcast_to(x, shape); });
}

Array matrix_transpose(const Operand& x) {
  const OpScope scope("matrix_transpose", x.where());
  return swapaxes(x, -2, -1);
}

}  // namespace weft
