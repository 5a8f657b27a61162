#include "ir/src/ops/ops.h"

#include <algorithm>

#include "ir/src/ops/operands.h"
#include "ir/src/ops/positions.h"

namespace weft {
namespace {

using ir::Arrays;
using ir::AxisList;
using ir::fail;
using ir::OpScope;

Shape with_length(Shape shape, int axis, std::int64_t length) {
  shape[axis] = length;
  return shape;
}

/// The subscript that applies `indices` to one axis.
std::vector<Index> subscript(const ir::Along& line, const Operand& indices) {
  std::vector<Index> items(line.axis, Slice{});
  const auto& number = indices.number();
  items.push_back(number ? Index(ir::resolve_position(*number, line.x.type(), line.axis))
                         : Index(indices.array()));
  return items;
}

/// A window with scalar starts. Axes that it spans whole need no index.
class Window {
 public:
  Window(const Type& of, const std::vector<Operand>& starts, const Shape& sizes)
      : of_(of), starts_(starts), attrs_{.sizes = sizes} {
    if (ir::count(starts) != of.rank() || ir::count(sizes) != of.rank()) {
      fail("a window of shape ", sizes, " with ", starts.size(), " starts does not suit ", of,
           ".\n  It needs a start and a length for each axis.");
    }
    for (int axis = 0; axis < of.rank(); ++axis) {
      if (sizes[axis] < 0 || sizes[axis] > of.shape[axis]) {
        fail("a window of shape ", sizes, " does not fit in ", of, ".");
      }
      const Type start = ir::type_of(starts[axis]);
      if (!ir::is_integer(start.dtype) || start.rank() != 0) {
        fail("a start must be an integer scalar, not ", start, ".");
      }
      if (sizes[axis] != of.shape[axis]) attrs_.axes.push_back(axis);
    }
  }

  Array read(const Array& x) const {
    const auto is_number = [&](int axis) { return starts_[axis].number().has_value(); };
    if (!std::all_of(attrs_.axes.begin(), attrs_.axes.end(), is_number)) {
      return ir::gather(x, indices(), attrs_);
    }
    const Shape starts =
        ir::each(ir::range(0, of_.rank()), [&](int axis) { return fixed_start(axis).value_or(0); });
    return ir::slice(x, {starts, attrs_.sizes, Shape(of_.rank(), 1)});
  }

  Array write(const Array& x, const Array& update) const {
    return attrs_.axes.empty() ? update : ir::scatter(x, update, indices(), attrs_);
  }

 private:
  std::optional<std::int64_t> fixed_start(int axis) const {
    const auto& number = starts_[axis].number();
    if (!number) return std::nullopt;
    const std::int64_t length = of_.shape[axis];
    const std::int64_t last = length - attrs_.sizes[axis];
    if (number->real > static_cast<double>(length)) return last;
    const auto start = static_cast<std::int64_t>(number->integer);
    return std::clamp<std::int64_t>(start < 0 ? start + length : start, 0, last);
  }

  Arrays indices() const {
    return ir::each(attrs_.axes, [&](int axis) {
      const auto start = fixed_start(axis);
      return start ? ir::constant(*start > INT32_MAX ? i64 : i32, *start)
                   : ir::wrap_positions(starts_[axis].array(), of_.shape[axis]);
    });
  }

  Type of_;
  std::vector<Operand> starts_;
  ir::IndexAttrs attrs_;
};

/// `take_along_axis` for indices that are already wrapped, and agree with `x` on the other axes.
Array gather_lines(const Array& x, const Array& positions, int axis) {
  if (positions.size() == 0) return ir::filled({x.dtype(), positions.shape()}, 0);
  const AxisList others = ir::other_axes(x.rank(), {axis});
  const ir::IndexAttrs attrs{{axis}, Shape(x.rank(), 1), others, others};
  return ir::moving(x, [&](const Array& v) {
    return ir::reshape(ir::gather(v, {positions}, attrs), positions.shape());
  });
}

}  // namespace

Array take(const Operand& x, const Operand& indices, std::optional<int> axis) {
  const OpScope scope("take", x.where());
  const ir::Along line(x, axis);
  return line.x[subscript(line, indices)];
}

Array take_along_axis(const Operand& x, const Operand& indices, int axis) {
  const OpScope scope("take_along_axis", x.where());
  const ir::Along line(x, axis);
  const Array positions = ir::wrap_positions(indices.array(), line.length());
  const std::optional<Shape> lines =
      positions.rank() != line.x.rank()
          ? std::nullopt
          : ir::broadcast_shapes(with_length(line.x.shape(), line.axis, 1), positions.shape());
  if (!lines) {
    fail("the indices ", positions.type(), " do not suit ", line.x.type(),
         ".\n  The ranks must be equal, and axes other than ", axis, " must broadcast.");
  }
  return gather_lines(ir::stretch(line.x, with_length(*lines, line.axis, line.length())),
                      ir::stretch(positions, *lines), line.axis);
}

Array scatter_set(const Operand& x, const Operand& indices, const Operand& updates, int axis) {
  const OpScope scope("scatter_set", x.where());
  return set_at(x, subscript({x, axis}, indices), updates);
}

Array scatter_add(const Operand& x, const Operand& indices, const Operand& updates, int axis) {
  const OpScope scope("scatter_add", x.where());
  return add_at(x, subscript({x, axis}, indices), updates);
}

Array dynamic_slice(const Operand& x, const std::vector<Operand>& starts, const Shape& sizes) {
  const OpScope scope("dynamic_slice", x.where());
  const Array source = x.array();
  return Window(source.type(), starts, sizes).read(source);
}

Array dynamic_update_slice(const Operand& x, const Operand& update,
                           const std::vector<Operand>& starts) {
  const OpScope scope("dynamic_update_slice", x.where());
  const Array target = x.array();
  const Array values = ir::cast(update, target.dtype());
  return Window(target.type(), starts, values.shape()).write(target, values);
}

Array argsort(const Operand& x, int axis) {
  const OpScope scope("argsort", x.where());
  const ir::Along line(x, axis);
  ir::require(line.x.dtype(), ir::kOrderedKinds);
  if (line.length() > INT32_MAX) fail("positions in ", line.x.type(), " do not fit i32.");
  return ir::bind_one({ir::Op::kArgsort, ir::AxisAttrs{line.axis}}, {line.x});
}

Array sort(const Operand& x, int axis) {
  const OpScope scope("sort", x.where());
  const ir::Along line(x, axis);
  const int last = line.x.rank() - 1;
  const ir::Arrays rows =
      ir::composite({"sort"}, {ir::move_axis(line.x, line.axis, last)}, [&](const ir::Arrays& in) {
        return ir::Arrays{gather_lines(in[0], argsort(in[0], last), last)};
      });
  return ir::move_axis(rows[0], last, line.axis);
}

std::pair<Array, Array> top_k(const Operand& x, std::int64_t k, int axis) {
  const OpScope scope("top_k", x.where());
  const ir::Along line(x, axis);
  if (k < 0 || k > line.length()) {
    fail("cannot take ", k, " values along axis ", axis, " of ", line.x.type(), ".");
  }
  // Sorting the reversed line and reading the order backwards leaves ties in their first order.
  const Array order = argsort(flip(line.x, line.axis), line.axis);
  const std::int64_t last = line.length() - 1;
  const Array positions = last - ir::slice_axis(order, line.axis, k == 0 ? 0 : last, k, -1);
  return {gather_lines(line.x, positions, line.axis), positions};
}

}  // namespace weft
