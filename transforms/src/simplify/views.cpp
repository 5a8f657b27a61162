// Folding rules for views. A broadcast moves last, so that what comes before it is small.
#include "ir/src/analysis/rearrangement.h"
#include "transforms/src/simplify/folder.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// A reshape of a broadcast that is of a scalar, or that only adds and drops axes of length 1.
Replacement reshape_broadcast(Folder& folder, const Definition& broadcast, const Shape& shape) {
  const auto& attrs = broadcast.as<BroadcastAttrs>();
  const Array& source = broadcast.inputs[0];
  if (source.size() == 1) return folder.broadcast(folder.reshape(source, {}), shape, {});
  const AxisList before = long_axes(attrs.shape);
  const AxisList after = long_axes(shape);
  if (pick(attrs.shape, before) != pick(shape, after)) return std::nullopt;
  const AxisList axes = each(long_axes(source.shape()),
                             [&](int axis) { return after[position(before, attrs.axes[axis])]; });
  return folder.broadcast(folder.reshape(source, pick(shape, axes)), shape, axes);
}

Array transpose_broadcast(Folder& folder, const Definition& broadcast, const AxisList& order) {
  const auto& attrs = broadcast.as<BroadcastAttrs>();
  AxisList source_order;
  AxisList axes;
  for (int axis = 0; axis < count(order); ++axis) {
    if (const int from = position(attrs.axes, order[axis]); from >= 0) {
      source_order.push_back(from);
      axes.push_back(axis);
    }
  }
  return folder.broadcast(folder.transpose(broadcast.inputs[0], source_order),
                          pick(attrs.shape, order), axes);
}

Array slice_broadcast(Folder& folder, const Definition& broadcast, const SliceAttrs& attrs) {
  const AxisList& axes = broadcast.as<BroadcastAttrs>().axes;
  const SliceAttrs own{pick(attrs.starts, axes), pick(attrs.sizes, axes), pick(attrs.steps, axes)};
  return folder.broadcast(folder.slice(broadcast.inputs[0], own), attrs.sizes, axes);
}

Array slice_slice(Folder& folder, const Definition& first, SliceAttrs second) {
  const auto& [starts, sizes, steps] = first.as<SliceAttrs>();
  for (int i = 0; i < count(starts); ++i) {
    // A step is arbitrary where it is never taken, and a product of two such could overflow.
    second.starts[i] = starts[i] + steps[i] * second.starts[i];
    second.steps[i] = second.sizes[i] > 1 ? steps[i] * second.steps[i] : 1;
  }
  return folder.slice(first.inputs[0], second);
}

/// A slice that stays inside one part.
Replacement slice_concat(Folder& folder, const Definition& concat, SliceAttrs attrs) {
  const int axis = concat.as<AxisAttrs>().axis;
  const auto part_at = [&](std::int64_t at) {
    return std::upper_bound(concat.ends.begin(), concat.ends.end(), at) - concat.ends.begin();
  };
  const auto part = part_at(attrs.starts[axis]);
  if (part != part_at(attrs.starts[axis] + (attrs.sizes[axis] - 1) * attrs.steps[axis])) {
    return std::nullopt;
  }
  if (part > 0) attrs.starts[axis] -= concat.ends[part - 1];
  return folder.slice(concat.inputs[part], attrs);
}

/// The same through a transpose, so that a matrix of entries need not be put together to be read.
Replacement slice_turned_concat(Folder& folder, const Definition& view, const SliceAttrs& attrs) {
  const Definition* concat = folder.made_by(Op::kConcat, view.inputs[0]);
  if (concat == nullptr) return std::nullopt;
  const AxisList axes = view.as<TransposeAttrs>().axes;
  const AxisList back = inverse_permutation(axes);
  const Replacement part =
      slice_concat(folder, *concat,
                   {pick(attrs.starts, back), pick(attrs.sizes, back), pick(attrs.steps, back)});
  if (!part) return std::nullopt;
  return folder.transpose(*part, axes);
}

/// The definition of a product with no sum. It is never stored, if its users see its own axes.
const Definition* outer_product(const Folder& folder, const Array& x) {
  const Definition* dot = folder.made_by(Op::kDot, x);
  return dot != nullptr && dot->as<DotAttrs>().lhs_contract.empty() ? dot : nullptr;
}

/// A transpose that exchanges the factors' own axes.
Replacement transpose_outer(Folder& folder, const Definition& outer, const AxisList& axes) {
  DotAttrs attrs = outer.as<DotAttrs>();
  const int batch = count(attrs.lhs_batch), middle = outer.inputs[0].rank();
  if (axes != join(range(0, batch), range(middle, count(axes)), range(batch, middle)))
    return std::nullopt;
  std::swap(attrs.lhs_batch, attrs.rhs_batch);
  return folder.emit({Op::kDot, attrs}, {outer.inputs[1], outer.inputs[0]})[0];
}

/// A sum along the last axis of two factors, into which several of an outer product were merged.
Replacement dot_unmerged(Folder& folder, DotAttrs attrs, const Arrays& in) {
  const Shape& merged = in[0].shape();
  const int last = count(merged) - 1;
  const Definition* view = folder.made_by(Op::kReshape, in[0]);
  if (view == nullptr || outer_product(folder, view->inputs[0]) == nullptr ||
      in[1].shape() != merged || attrs.lhs_contract != AxisList{last} ||
      attrs.rhs_contract != AxisList{last})
    return std::nullopt;
  const Shape shape = view->inputs[0].shape();
  if (count(shape) <= count(merged) || sublist(shape, 0, last) != sublist(merged, 0, last))
    return std::nullopt;
  attrs.lhs_contract = attrs.rhs_contract = range(last, count(shape));
  return folder.emit({Op::kDot, attrs}, {view->inputs[0], folder.reshape(in[1], shape)})[0];
}

bool takes_all(const SliceAttrs& attrs, const Shape& shape) {
  for (int i = 0; i < count(shape); ++i) {
    if (attrs.sizes[i] != shape[i] || (shape[i] > 1 && attrs.steps[i] != 1)) return false;
  }
  return true;
}

}  // namespace

Replacement fold_broadcast(Folder& folder, const BroadcastAttrs& attrs, const Array& x) {
  if (x.shape() == attrs.shape) return x;
  if (const Definition* inner = folder.made_by(Op::kBroadcast, x)) {
    return folder.broadcast(inner->inputs[0], attrs.shape,
                            pick(attrs.axes, inner->as<BroadcastAttrs>().axes));
  }
  return std::nullopt;
}

Replacement fold_reshape(Folder& folder, const Shape& shape, const Array& x) {
  if (x.shape() == shape) return x;
  if (const Definition* inner = folder.made_by(Op::kReshape, x)) {
    return folder.reshape(inner->inputs[0], shape);
  }
  if (const Definition* inner = folder.made_by(Op::kBroadcast, x)) {
    return reshape_broadcast(folder, *inner, shape);
  }
  // As a broadcast, a constant is still known to be one.
  if (folder.made_by(Op::kConstant, x) != nullptr) return folder.broadcast(x, shape, {});
  return std::nullopt;
}

Replacement fold_transpose(Folder& folder, const AxisList& axes, const Array& x) {
  if (std::is_sorted(axes.begin(), axes.end())) return x;
  if (const Definition* inner = folder.made_by(Op::kTranspose, x)) {
    return folder.transpose(inner->inputs[0], pick(inner->as<TransposeAttrs>().axes, axes));
  }
  if (const Definition* inner = folder.made_by(Op::kBroadcast, x)) {
    return transpose_broadcast(folder, *inner, axes);
  }
  if (const Definition* outer = outer_product(folder, x))
    return transpose_outer(folder, *outer, axes);
  return std::nullopt;
}

// A product names its factors' axes, so it can take a transposed one as it lies. Tiling then sees
// the true layout, and a gradient comes out in it.
Replacement fold_dot(Folder& folder, DotAttrs attrs, Arrays in) {
  const auto take_as_it_lies = [&](Array& x, AxisList& batch, AxisList& contract) {
    const Definition* view = folder.made_by(Op::kTranspose, x);
    if (view == nullptr) return false;
    const AxisList& source = view->as<TransposeAttrs>().axes;
    if (!std::ranges::is_sorted(pick(source, other_axes(x.rank(), join(batch, contract)))))
      return false;
    batch = pick(source, batch);
    contract = pick(source, contract);
    x = view->inputs[0];
    return true;
  };
  const bool left = take_as_it_lies(in[0], attrs.lhs_batch, attrs.lhs_contract);
  const bool right = take_as_it_lies(in[1], attrs.rhs_batch, attrs.rhs_contract);
  if (!left && !right) return dot_unmerged(folder, attrs, in);
  return folder.emit({Op::kDot, attrs}, in)[0];
}

Replacement fold_slice(Folder& folder, const SliceAttrs& attrs, const Array& x) {
  if (takes_all(attrs, x.shape())) return x;
  if (contains(attrs.sizes, 0)) return folder.zeros({x.dtype(), attrs.sizes});
  if (const Definition* inner = folder.made_by(Op::kSlice, x)) {
    return slice_slice(folder, *inner, attrs);
  }
  if (const Definition* inner = folder.made_by(Op::kBroadcast, x)) {
    return slice_broadcast(folder, *inner, attrs);
  }
  if (const Definition* inner = folder.made_by(Op::kConcat, x)) {
    return slice_concat(folder, *inner, attrs);
  }
  if (const Definition* inner = folder.made_by(Op::kTranspose, x)) {
    return slice_turned_concat(folder, *inner, attrs);
  }
  return std::nullopt;
}

Replacement fold_concat(Folder& folder, int axis, const Arrays& parts) {
  const Arrays kept =
      filter(parts, each(parts, [&](const Array& part) { return part.shape()[axis] > 0; }));
  if (kept.size() <= 1) return kept.empty() ? parts[0] : kept[0];
  if (kept.size() == parts.size()) return std::nullopt;
  return folder.emit({Op::kConcat, AxisAttrs{axis}}, kept)[0];
}

Replacement fold_gather(Folder& folder, const Primitive& gather, const Arrays& in) {
  const auto& attrs = gather.as<IndexAttrs>();
  const Array& operand = in[0];
  if (const auto value = folder.uniform_value(operand); value && !attrs.drop) {
    return folder.broadcast(folder.constant(*value), infer(gather, types_of(in))[0].shape, {});
  }
  if (Replacement direct = gather_from_whole(folder, attrs, in)) return direct;
  if (in[1].rank() > 0) return std::nullopt;
  SliceAttrs window{Shape(operand.rank(), 0), attrs.sizes, Shape(operand.rank(), 1)};
  for (int k = 0; k < count(attrs.axes); ++k) {
    const std::optional<Literal> index = folder.uniform_value(in[1 + k]);
    if (!index) return std::nullopt;
    const int axis = attrs.axes[k];
    const auto start = static_cast<std::int64_t>(to_scalar(*index).integer);
    window.starts[axis] =
        std::clamp<std::int64_t>(start, 0, operand.shape()[axis] - attrs.sizes[axis]);
    if (attrs.drop && window.starts[axis] != start) {
      return folder.zeros({operand.dtype(), attrs.sizes});
    }
  }
  return folder.slice(operand, window);
}

}  // namespace weft::transforms
