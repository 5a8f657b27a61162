#include "transforms/src/transpose/cotangent.h"

#include <algorithm>

#include "ir/src/core/thresholds.h"
#include "ir/src/trace/accumulation.h"

namespace weft::transforms {

using namespace ir;

namespace {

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

const SliceAttrs& slice_of(const Patch& patch) { return patch.reads[0].as<SliceAttrs>(); }

}  // namespace

bool Cotangent::is_sparse() const { return !patches_.empty() && tiled_axis() < 0; }

DType Cotangent::make_room(std::int64_t terms) {
  terms_ += terms;
  const DType needed = accumulator(type_.dtype, terms_);
  return has_value(dense_) ? wider(needed, dense_.dtype()) : needed;
}

void Cotangent::add(const Array& dense) {
  if (!has_value(dense)) return;
  const DType dtype = wider(make_room(1), dense.dtype());
  dense_ = plus(has_value(dense_) ? convert(dense_, dtype) : dense_, convert(dense, dtype));
  for (const Patch& patch : std::exchange(patches_, {})) add(patch);
}

// A chain of patches makes no room: they mostly fall in different places, and cost less than the
// sum.
void Cotangent::add(Patch patch) {
  if (has_value(dense_)) {
    patch.values = convert(patch.values, dense_.dtype());
    dense_ = add_patch(dense_, patch);
  } else {
    patches_.push_back(std::move(patch));
  }
}

void Cotangent::add_through(Read read, Cotangent& output) {
  if (output.type_.size() == 0) return;
  if (output.stays_sparse_through(read)) {
    for (const Patch& patch : std::exchange(output.patches_, {})) {
      add({inserted(patch.reads, 0, read), patch.values});
    }
    return;
  }
  Array ct = output.take();
  if (read.is_rearrangement()) return add(read.undo(ct, type_.shape));
  if (read.op == Op::kBroadcast) {
    const AxisList added = other_axes(ct.rank(), read.as<BroadcastAttrs>().axes);
    const bool repeats = ct.size() != type_.size();
    return add(repeats ? ir::reduce(ScalarOp::kAdd, ct, added) : ir::reshape(ct, type_.shape));
  }
  if (read.op == Op::kSlice) {
    make_ascending(std::get<SliceAttrs>(read.attrs), ct);
    if (ct.shape() == type_.shape) return add(ct);
  }
  add({{std::move(read)}, ct});
}

Array Cotangent::take() {
  if (const int axis = tiled_axis(); axis >= 0) {
    std::sort(patches_.begin(), patches_.end(), [&](const Patch& a, const Patch& b) {
      return slice_of(a).starts[axis] < slice_of(b).starts[axis];
    });
    DType dtype = make_room(0);
    for (const Patch& patch : patches_) dtype = wider(dtype, patch.values.dtype());
    const auto part = [&](const Patch& patch) { return convert(patch.values, dtype); };
    add(ir::concat(each(std::exchange(patches_, {}), part), axis));
  } else if (!patches_.empty()) {
    add(filled({make_room(0), type_.shape}, 0));
  }
  return std::exchange(dense_, {});
}

bool Cotangent::stays_sparse_through(const Read& read) const {
  if (!is_sparse()) return false;
  std::int64_t covered = 0;
  for (const Patch& patch : patches_) {
    if (count(patch.reads) == kShortSearch) return false;
    covered += patch.values.size();
  }
  return read.is_rearrangement() || is_thin(covered + 1, type_.size());
}

/// The axis along which the patches are slices that cut the value into pieces, as a split does, or
/// -1. The sum is then their concatenation.
int Cotangent::tiled_axis() const {
  const auto is_slice = [](const Patch& patch) {
    return count(patch.reads) == 1 && patch.reads[0].op == Op::kSlice;
  };
  if (patches_.empty() || !std::all_of(patches_.begin(), patches_.end(), is_slice)) return -1;
  int axis = 0;
  while (slice_of(patches_[0]).sizes[axis] == type_.shape[axis]) ++axis;
  std::vector<std::pair<std::int64_t, std::int64_t>> pieces;
  for (const Patch& patch : patches_) {
    const SliceAttrs& slice = slice_of(patch);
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

}  // namespace weft::transforms
