#include "transforms/src/transpose/cotangent.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// One scatter. A strided axis gives it a window at each step; the others give it one start.
Array add_to_slice(const Array& sum, const SliceAttrs& slice, const Array& part) {
  IndexAttrs attrs{.sizes = slice.sizes, .add = true};
  AxisList strided;
  for (int axis = 0; axis < sum.rank(); ++axis) {
    if (slice.sizes[axis] != sum.shape()[axis]) attrs.axes.push_back(axis);
    if (slice.steps[axis] == 1) continue;
    strided.push_back(axis);
    attrs.sizes[axis] = 1;
  }
  const Type index{sum.size() > INT32_MAX ? i64 : i32, pick(slice.sizes, strided)};
  const Arrays indices = each(attrs.axes, [&](int axis) {
    Array start = filled(index, slice.starts[axis]);
    if (!contains(strided, axis)) return start;
    const Array steps = ir::iota(index.dtype, index.shape, position(strided, axis));
    return ir::map(ScalarOp::kAdd,
                   {start, ir::map(ScalarOp::kMul, {steps, filled(index, slice.steps[axis])})});
  });
  const Array windows = ir::transpose(part, join(strided, other_axes(sum.rank(), strided)));
  return ir::scatter(sum, ir::reshape(windows, join(index.shape, attrs.sizes)), indices, attrs);
}

/// Flips `part` until the slice's steps are positive, and 1 where they do not matter.
void make_ascending(SliceAttrs& slice, Array& part) {
  for (int axis = 0; axis < part.rank(); ++axis) {
    const std::int64_t size = slice.sizes[axis];
    if (size == 1) slice.steps[axis] = 1;
    if (slice.steps[axis] > 0) continue;
    part = slice_axis(part, axis, size - 1, size, -1);
    slice.starts[axis] += (size - 1) * slice.steps[axis];
    slice.steps[axis] = -slice.steps[axis];
  }
}

}  // namespace

bool Cotangent::is_sparse() const { return !has_value(dense_) && !is_zero() && tiled_axis() < 0; }

void Cotangent::add(const Array& dense) {
  dense_ = plus(dense_, dense);
  apply_pending();
}

void Cotangent::add(Update update) {
  updates_.push_back(std::move(update));
  apply_pending();
}

void Cotangent::add(SliceAttrs slice, Array part) {
  if (part.size() == 0) return;
  make_ascending(slice, part);
  if (part.type() == type_) return add(part);
  slices_.push_back({std::move(slice), std::move(part)});
  apply_pending();
}

Array Cotangent::take() {
  if (const int axis = tiled_axis(); axis >= 0) {
    std::sort(slices_.begin(), slices_.end(), [&](const Slice& a, const Slice& b) {
      return a.attrs.starts[axis] < b.attrs.starts[axis];
    });
    add(ir::concat(each(std::exchange(slices_, {}), [](const Slice& s) { return s.part; }), axis));
  } else if (is_sparse()) {
    add(filled(type_, 0));
  }
  return std::exchange(dense_, {});
}

/// The axis along which the waiting slices cut the value into pieces, as a split does, or -1.
int Cotangent::tiled_axis() const {
  if (slices_.empty()) return -1;
  int axis = 0;
  while (slices_[0].attrs.sizes[axis] == type_.shape[axis]) ++axis;
  std::vector<std::pair<std::int64_t, std::int64_t>> pieces;
  for (const auto& [slice, part] : slices_) {
    if (slice.steps[axis] != 1 || erased(slice.sizes, axis) != erased(type_.shape, axis)) return -1;
    pieces.emplace_back(slice.starts[axis], slice.sizes[axis]);
  }
  std::sort(pieces.begin(), pieces.end());
  std::int64_t end = 0;
  for (const auto& [start, size] : pieces) {
    if (start != end) return -1;
    end += size;
  }
  return end == type_.shape[axis] ? axis : -1;
}

void Cotangent::apply_pending() {
  if (!has_value(dense_)) return;
  for (const Slice& slice : slices_) dense_ = add_to_slice(dense_, slice.attrs, slice.part);
  for (const Update& update : updates_) dense_ = update(dense_);
  slices_.clear();
  updates_.clear();
}

}  // namespace weft::transforms
