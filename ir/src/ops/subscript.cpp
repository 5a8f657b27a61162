// NumPy's `x[...]`. Numbers and slices make one slice; the arrays among the indices then make one
// gather, whose axes go where NumPy puts them.
#include <weft/ops.h>

#include <algorithm>

#include "ir/src/ops/operands.h"
#include "ir/src/ops/positions.h"

namespace weft {
namespace {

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

/// What the indices select, gathered from left to right.
class Selection {
 public:
  Selection(const Array& x, const std::vector<Index>& indices)
      : x_(x), unnamed_(unnamed_axes(indices, x.type())) {
    for (const Index& index : indices) {
      const bool is_point = holds<Array>(index) || holds<detail::Scalar>(index);
      if (is_point && !after_point_) points_at_ = points_at_ ? 0 : ir::count(shape_);
      after_point_ = is_point;
      std::visit([this](const auto& item) { add(item); }, index.item());
    }
    while (axis() < x.rank()) add(Slice{});
  }

  Array read() const {
    Array sliced = ir::reshape(ir::slice(x_, slice_), shape_);
    if (arrays_.empty()) return sliced;
    const auto indices =
        ir::each(arrays_, [&](const Array& x) { return ir::stretch(x, points_shape_); });
    return ir::move_leading_axes(ir::gather_points(sliced, indices, array_axes_),
                                 ir::count(points_shape_), points_at_.value_or(0));
  }

 private:
  /// The axis of `x_` that the next index applies to.
  int axis() const { return ir::count(slice_.starts); }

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
    shape_.push_back(empty ? 0 : (up ? span - 1 : span + 1) / slice.step + 1);
    cut(start, shape_.back(), slice.step);
  }

  void add(const Array& positions) {
    arrays_.push_back(ir::wrap_positions(positions, x_.shape()[axis()]));
    const std::optional<Shape> shape = ir::broadcast_shapes(points_shape_, positions.shape());
    if (!shape) {
      fail("indices of shapes ", points_shape_, " and ", positions.shape(), " do not broadcast.");
    }
    points_shape_ = *shape;
    array_axes_.push_back(ir::count(shape_));
    add(Slice{});
  }

  void add(NewAxis /*tag*/) { shape_.push_back(1); }

  void add(Ellipsis /*tag*/) {
    for (int i = 0; i < unnamed_; ++i) add(Slice{});
  }

  Array x_;
  int unnamed_;
  ir::SliceAttrs slice_;
  Shape shape_;  // of the slice, with new axes and without those that a number picked
  ir::Arrays arrays_;
  ir::AxisList array_axes_;  // in `shape_`
  Shape points_shape_;
  // The arrays' axes replace them if all numbers and arrays are adjacent, and otherwise go first.
  std::optional<int> points_at_;
  bool after_point_ = false;
};

}  // namespace

Array Array::operator[](const Index& index) const { return (*this)[{index}]; }

Array Array::operator[](std::initializer_list<Index> indices) const {
  return (*this)[std::vector<Index>(indices)];
}

Array Array::operator[](const std::vector<Index>& indices) const {
  if (indices.empty()) return *this;
  const ir::OpScope scope("operator[]", indices[0].where());
  return Selection(*this, indices).read();
}

}  // namespace weft
