// Folding rules for a window within a window, as in cache[layer][t].
//
// The outer one may be large, and a loop that copied it out and back at each step would be
// quadratic. So the inner one is read or written where it lies in the whole array.
#include "ir/src/analysis/rearrangement.h"
#include "ir/src/core/thresholds.h"
#include "transforms/src/simplify/folder.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// A gather or a scatter without its operand and windows.
struct Access {
  IndexAttrs attrs;
  Arrays indices;
};

/// `x` before a reshape that only adds or drops axes of length 1.
Array unsqueezed(const Folder& folder, const Array& x) {
  const Definition* view = folder.made_by(Op::kReshape, x);
  if (view == nullptr) return x;
  const Shape& before = view->inputs[0].shape();
  const bool keeps = pick(before, long_axes(before)) == pick(x.shape(), long_axes(x.shape()));
  return keeps ? view->inputs[0] : x;
}

/// A value that is one window of `whole`.
struct Part {
  Array whole;
  Access window;
  bool is_fixed = false;

  static std::optional<Part> of(Folder& folder, const Array& x);

  /// What `inner`, which is an access to `x`, is to the whole. They must index different axes.
  std::optional<Access> compose(Folder& folder, const Array& x, const Access& inner) const;
  bool is_written_by(const Folder& folder, const Access& write) const;
};

std::optional<Part> Part::of(Folder& folder, const Array& x) {
  const Array read = unsqueezed(folder, x);
  if (const Definition* gather = folder.made_by(Op::kGather, read)) {
    const auto& attrs = gather->as<IndexAttrs>();
    if (gather->inputs[1].rank() > 0 || attrs.drop || attrs.once) return std::nullopt;
    return Part{gather->inputs[0], {attrs, sublist(gather->inputs, 1)}};
  }
  const Definition* slice = folder.made_by(Op::kSlice, read);
  if (slice == nullptr) return std::nullopt;
  const auto& [starts, sizes, steps] = slice->as<SliceAttrs>();
  Part part{slice->inputs[0], {{.sizes = sizes}}, /*is_fixed=*/true};
  for (int axis = 0; axis < read.rank(); ++axis) {
    if (sizes[axis] > 1 && steps[axis] != 1) return std::nullopt;
    if (sizes[axis] == part.whole.shape()[axis]) continue;
    part.window.attrs.axes.push_back(axis);
    part.window.indices.push_back(folder.constant(make_literal(i64, starts[axis])));
  }
  return part;
}

std::optional<Access> Part::compose(Folder& folder, const Array& x, const Access& inner) const {
  const AxisList own = long_axes(x.shape());
  const AxisList in_whole = long_axes(window.attrs.sizes);
  const auto lift = [&](int axis) { return in_whole[position(own, axis)]; };
  for (const int axis : join(inner.attrs.axes, inner.attrs.operand_batch)) {
    if (!contains(own, axis) || contains(window.attrs.axes, lift(axis))) return std::nullopt;
  }
  Access both{inner.attrs};
  both.attrs.operand_batch = each(inner.attrs.operand_batch, lift);
  both.attrs.sizes = window.attrs.sizes;
  for (const int axis : own) both.attrs.sizes[lift(axis)] = inner.attrs.sizes[axis];
  both.attrs.axes = join(window.attrs.axes, each(inner.attrs.axes, lift));
  std::ranges::sort(both.attrs.axes);
  both.indices = each(both.attrs.axes, [&](int axis) {
    const int k = position(window.attrs.axes, axis);
    return k >= 0 ? folder.broadcast(window.indices[k], inner.indices[0].shape(), {})
                  : inner.indices[position(inner.attrs.axes, own[position(in_whole, axis)])];
  });
  return both;
}

bool Part::is_written_by(const Folder& folder, const Access& write) const {
  if (write.attrs.axes != window.attrs.axes || write.attrs.sizes != window.attrs.sizes)
    return false;
  return std::ranges::equal(write.indices, window.indices, [&](const Array& a, const Array& b) {
    const auto first = folder.uniform_value(a);
    const auto second = folder.uniform_value(b);
    return first && second ? to_scalar(*first).integer == to_scalar(*second).integer
                           : var_of(a) == var_of(b);
  });
}

Shape windows_shape(const Access& access) {
  const auto& [attrs, indices] = access;
  const AxisList kept = other_axes(count(attrs.sizes), attrs.operand_batch);
  return join(indices[0].shape(), pick(attrs.sizes, kept));
}

}  // namespace

// A fixed part is a view, which costs nothing as it is.
Replacement gather_from_whole(Folder& folder, const IndexAttrs& attrs, const Arrays& in) {
  const Access inner{attrs, sublist(in, 1)};
  const Type result{in[0].dtype(), windows_shape(inner)};
  if (attrs.drop || !is_thin(result.size(), in[0].size())) return std::nullopt;
  if (folder.made_by(Op::kGather, unsqueezed(folder, in[0])) == nullptr) return std::nullopt;
  const std::optional<Part> part = Part::of(folder, in[0]);
  const auto both = part ? part->compose(folder, in[0], inner) : std::nullopt;
  if (!both) return std::nullopt;
  const Arrays operands = inserted(both->indices, 0, part->whole);
  return folder.reshape(folder.emit({Op::kGather, both->attrs}, operands)[0], result.shape);
}

Replacement fold_scatter(Folder& folder, const IndexAttrs& attrs, const Arrays& in) {
  if (attrs.add || in[2].rank() > 0) return std::nullopt;
  std::vector<const Definition*> writes;  // the first on top
  Array x = unsqueezed(folder, in[1]);
  while (const Definition* write = folder.made_by(Op::kScatter, x)) {
    if (count(writes) == kShortSearch) return std::nullopt;
    writes.push_back(write);
    x = write->inputs[0];
  }
  const std::optional<Part> part = writes.empty() ? std::nullopt : Part::of(folder, x);
  if (!part || var_of(part->whole) != var_of(in[0]) ||
      !part->is_written_by(folder, {attrs, sublist(in, 2)})) {
    return std::nullopt;
  }
  Array whole = in[0];
  for (auto write = writes.rbegin(); write != writes.rend(); ++write) {
    const Access inner{(*write)->as<IndexAttrs>(), sublist((*write)->inputs, 2)};
    // One rule for indices out of range must serve for both windows.
    if (!part->is_fixed && inner.attrs.drop != attrs.drop) return std::nullopt;
    const std::optional<Access> both = part->compose(folder, x, inner);
    if (!both) return std::nullopt;
    const Array windows = folder.reshape((*write)->inputs[1], windows_shape(*both));
    whole =
        folder.emit({Op::kScatter, both->attrs}, join(Arrays{whole, windows}, both->indices))[0];
  }
  return whole;
}

}  // namespace weft::transforms
