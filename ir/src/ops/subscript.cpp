// NumPy's `x[...]`, for reading and for writing.
//
// Indices of every kind come down to a slice of each axis, and for some axes an array of positions.
// A read is the slice and then, if there are arrays, one gather. A write is one scatter, so that
// its cost is that of the elements written.
#include "ir/src/ops/ops.h"

#include <algorithm>

#include "ir/src/ops/operands.h"
#include "ir/src/ops/positions.h"
#include "ir/src/ops/segments.h"

namespace weft {
namespace {

using ir::Arrays;
using ir::AxisList;
using ir::fail;

template <class T>
bool holds(const Index& index) {
  return std::holds_alternative<T>(index.item());
}

/// How many axes the indices leave to the ellipsis, or to the end.
int unnamed_axes(const std::vector<Index>& indices, const Type& of) {
  const auto ellipses = std::count_if(indices.begin(), indices.end(), holds<Ellipsis>);
  if (ellipses > 1) fail("there may be only one ellipsis.");
  const auto new_axes = std::count_if(indices.begin(), indices.end(), holds<NewAxis>);
  const int named = ir::count(indices) - static_cast<int>(ellipses + new_axes);
  if (named > of.rank()) fail(named, " indices are too many for ", of, ".");
  return of.rank() - named;
}

/// Moves the first `count` axes so that they start at `to`.
Array move_leading_axes(const Array& x, int count, int to) {
  return ir::transpose(x, ir::join(ir::range(count, count + to), ir::range(0, count),
                                   ir::range(count + to, x.rank())));
}

/// What the indices select, gathered from left to right.
class Selection {
 public:
  Selection(const Array& x, const std::vector<Index>& indices)
      : x_(x), unnamed_(unnamed_axes(indices, x.type())) {
    for (const Index& index : indices) {
      const bool is_point = holds<Array>(index) || holds<detail::Scalar>(index);
      if (is_point && !after_point_) points_at_ = points_at_ ? 0 : ir::count(kept_);
      after_point_ = is_point;
      std::visit([this](const auto& item) { add(item); }, index.item());
    }
    while (axis() < x.rank()) add(Slice{});
  }

  /// With `drop`, an index that is out of range reads zero.
  Array read(bool drop = false) const {
    const Array sliced = ir::slice(x_, slice_);
    if (arrays_.empty()) return ir::reshape(sliced, kept_);
    if (Type{x_.dtype(), shape()}.size() == 0) return ir::filled({x_.dtype(), shape()}, 0);
    if (x_.size() == 0) fail(x_.type(), " has no element to read.");
    const Arrays indices =
        ir::each(arrays_, [&](const Array& x) { return ir::stretch(x, points_); });
    const Array windows =
        ir::gather(sliced, indices, {.axes = array_axes_, .sizes = point_sizes(), .drop = drop});
    return move_leading_axes(ir::reshape(windows, ir::join(points_, kept_)), ir::count(points_),
                             points_at_.value_or(0));
  }

  Array write(const Array& values, bool add) const {
    const Array selected = ir::stretch(values, shape());
    if (selected.size() == 0 || x_.size() == 0) return x_;
    // A window is contiguous, so a slice with a step joins the arrays as an axis of positions.
    AxisList strided = ir::range(0, x_.rank());
    std::erase_if(strided, [&](int axis) { return slice_.steps[axis] == 1; });
    const Shape positions = ir::join(points_, ir::pick(slice_.sizes, strided));
    ir::IndexAttrs attrs{.sizes = point_sizes(), .drop = true, .add = add};
    Arrays indices;
    for (int axis = 0; axis < x_.rank(); ++axis) {
      if (ir::contains(strided, axis)) attrs.sizes[axis] = 1;
      if (attrs.sizes[axis] == x_.shape()[axis] && !ir::contains(array_axes_, axis)) continue;
      attrs.axes.push_back(axis);
      indices.push_back(window_starts(axis, positions, ir::position(strided, axis)));
    }
    const Array windows =
        ir::reshape(in_window_order(selected, strided), ir::join(positions, attrs.sizes));
    if (!indices.empty()) return ir::scatter(x_, windows, indices, attrs);
    return add ? x_ + windows : windows;
  }

 private:
  /// The axis of `x_` that the next index applies to.
  int axis() const { return ir::count(slice_.starts); }

  /// The shape of what is selected.
  Shape shape() const {
    const int at = points_at_.value_or(0);
    return ir::join(ir::sublist(kept_, 0, at), points_, ir::sublist(kept_, at));
  }

  /// The part of each axis that one position of the arrays selects.
  Shape point_sizes() const {
    Shape sizes = slice_.sizes;
    for (const int axis : array_axes_) sizes[axis] = 1;
    return sizes;
  }

  /// `stride` counts the axis among those with a step, or is -1.
  Array window_starts(int axis, const Shape& positions, int stride) const {
    const int rank = ir::count(points_);
    if (const int i = ir::position(array_axes_, axis); i >= 0) {
      return ir::broadcast(ir::stretch(arrays_[i], points_), positions, ir::range(0, rank));
    }
    const DType dtype = x_.shape()[axis] > INT32_MAX ? i64 : i32;
    if (stride < 0) return ir::filled({dtype, positions}, slice_.starts[axis]);
    return slice_.starts[axis] + slice_.steps[axis] * ir::iota(dtype, positions, rank + stride);
  }

  /// Reorders selected values: the arrays' axes, then the axes with a step, then the others.
  Array in_window_order(const Array& selected, const AxisList& strided) const {
    const int rank = ir::count(points_);
    Array values = rank == 0 ? selected : move_leading_axes(selected, points_at_.value_or(0), rank);
    if (strided.empty()) return values;
    const AxisList order = ir::join(strided, ir::other_axes(x_.rank(), strided));
    return ir::transpose(
        ir::reshape(values, ir::join(points_, point_sizes())),
        ir::join(ir::range(0, rank), ir::each(order, [&](int axis) { return rank + axis; })));
  }

  void cut(std::int64_t start, std::int64_t size, std::int64_t step) {
    slice_.starts.push_back(size == 0 ? 0 : start);
    slice_.sizes.push_back(size);
    slice_.steps.push_back(size <= 1 ? 1 : step);
  }

  void add(const detail::Scalar& position) {
    cut(ir::resolve_position(position, x_.type(), axis()), 1, 1);
  }

  void add(const Slice& slice) {
    if (slice.step == 0) fail("the step of a slice may not be 0.");
    const std::int64_t length = x_.shape()[axis()];
    const bool up = slice.step > 0;
    const std::int64_t low = up ? 0 : -1;
    const std::int64_t high = low + length;
    const auto bound = [&](std::optional<std::int64_t> given, std::int64_t otherwise) {
      return given ? std::clamp(*given < 0 ? *given + length : *given, low, high) : otherwise;
    };
    const std::int64_t start = bound(slice.start, up ? low : high);
    const std::int64_t span = bound(slice.stop, up ? high : low) - start;
    const bool empty = up ? span <= 0 : span >= 0;
    kept_.push_back(empty ? 0 : (up ? span - 1 : span + 1) / slice.step + 1);
    cut(start, kept_.back(), slice.step);
  }

  void add(const Array& positions) {
    arrays_.push_back(ir::wrap_positions(positions, x_.shape()[axis()]));
    const std::optional<Shape> shape = ir::broadcast_shapes(points_, positions.shape());
    if (!shape) {
      fail("indices of shapes ", points_, " and ", positions.shape(), " do not broadcast.");
    }
    points_ = *shape;
    array_axes_.push_back(axis());
    cut(0, x_.shape()[axis()], 1);
  }

  void add(NewAxis /*tag*/) { kept_.push_back(1); }

  void add(Ellipsis /*tag*/) {
    for (int i = 0; i < unnamed_; ++i) add(Slice{});
  }

  Array x_;
  int unnamed_;
  ir::SliceAttrs slice_;
  Shape kept_;    // the result's axes that come from slices and `newaxis`
  Shape points_;  // the shape that the arrays broadcast to
  Arrays arrays_;
  AxisList array_axes_;
  // The arrays' axes replace them if all numbers and arrays are adjacent, and otherwise go first.
  std::optional<int> points_at_;
  bool after_point_ = false;
};

Array combine_at(ir::ScalarOp op, const Operand& x, const std::vector<Index>& indices,
                 const Operand& values) {
  Array target = x.array();
  ir::require(target.dtype(), ir::info(op).accepts);
  if (target.size() == 0) return target;
  const Array from_one = ir::reshape(
      ir::iota(target.size() < INT32_MAX ? i32 : i64, target.size()) + 1, target.shape());
  const Array found = Selection(from_one, indices).read(/*drop=*/true);
  const Array landing = ir::stretch(ir::cast(values, target.dtype()), found.shape());
  const Array places = where(found == 0, target.size(), found - 1);
  return ir::reshape(ir::combine_rows(op, ravel(target), ravel(landing), ravel(places)),
                     target.shape());
}

}  // namespace

Array Array::operator[](const Index& index) const { return (*this)[{index}]; }

Array Array::operator[](std::initializer_list<Index> indices) const {
  return (*this)[std::vector<Index>(indices)];
}

Array Array::operator[](const std::vector<Index>& indices) const {
  if (indices.empty()) return *this;
  const ir::OpScope scope("operator[]", indices[0].where());
  return ir::moving(*this, [&](const Array& x) { return Selection(x, indices).read(); });
}

Array set_at(const Operand& x, const std::vector<Index>& indices, const Operand& values) {
  const ir::OpScope scope("set_at", x.where());
  const Array target = x.array();
  return Selection(target, indices).write(ir::cast(values, target.dtype()), /*add=*/false);
}

Array add_at(const Operand& x, const std::vector<Index>& indices, const Operand& values) {
  const ir::OpScope scope("add_at", x.where());
  const DType dtype = ir::type_of(x).dtype;
  const DType counted = ir::at_least_integer(dtype);
  const Array terms = ir::convert(ir::cast(values, dtype), counted);
  return ir::convert(Selection(ir::cast(x, counted), indices).write(terms, /*add=*/true), dtype);
}

Array max_at(const Operand& x, const std::vector<Index>& indices, const Operand& values) {
  const ir::OpScope scope("max_at", x.where());
  return combine_at(ir::ScalarOp::kMax, x, indices, values);
}

Array min_at(const Operand& x, const std::vector<Index>& indices, const Operand& values) {
  const ir::OpScope scope("min_at", x.where());
  return combine_at(ir::ScalarOp::kMin, x, indices, values);
}

Array multiply_at(const Operand& x, const std::vector<Index>& indices, const Operand& values) {
  const ir::OpScope scope("multiply_at", x.where());
  return combine_at(ir::ScalarOp::kMul, x, indices, values);
}

}  // namespace weft
