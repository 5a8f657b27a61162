#include "ir/src/analysis/rearrangement.h"

#include <algorithm>
#include <utility>

namespace weft::ir {
namespace {

SliceAttrs flip_of(const Shape& shape, const Mask& flipped) {
  SliceAttrs slice{Shape(shape.size(), 0), shape, Shape(shape.size(), 1)};
  for (const int axis : filter(range(0, count(shape)), flipped)) {
    slice.starts[axis] = shape[axis] - 1;
    slice.steps[axis] = -1;
  }
  return slice;
}

}  // namespace

std::optional<Rearrangement> Rearrangement::of(const Primitive& view, const Shape& operand) {
  const AxisList all = range(0, count(operand));
  Move move{.from = operand};
  if (view.op == Op::kReshape) {
    move.to = view.as<ReshapeAttrs>().shape;
  } else if (view.op == Op::kBroadcast) {
    move.to = view.as<BroadcastAttrs>().shape;
    if (Type{u8, move.to}.size() != Type{u8, operand}.size()) return std::nullopt;
  } else if (view.op == Op::kTranspose) {
    const AxisList& axes = view.as<TransposeAttrs>().axes;
    move = {operand, pick(operand, axes), axes, Mask(all.size())};
  } else if (view.op == Op::kSlice && view.as<SliceAttrs>().sizes == operand) {
    const Shape& steps = view.as<SliceAttrs>().steps;
    move = {operand, operand, all,
            each(all, [&](int axis) { return steps[axis] < 0 && operand[axis] > 1; })};
  } else {
    return std::nullopt;
  }
  Rearrangement result;
  result.append(std::move(move));
  return result;
}

bool Rearrangement::Move::is_identity() const {
  return from == to && std::ranges::is_sorted(axes) && !contains(flipped, true);
}

void Rearrangement::append(Move move) {
  if (move.is_identity()) return;
  if (moves_.empty() || moves_.back().is_reshape() != move.is_reshape()) {
    moves_.push_back(std::move(move));
    return;
  }
  Move& last = moves_.back();
  last.to = move.to;
  last.flipped = each(range(0, count(move.axes)),
                      [&](int i) { return move.flipped[i] != last.flipped[move.axes[i]]; });
  last.axes = pick(last.axes, move.axes);
  if (last.is_identity()) moves_.pop_back();
}

Rearrangement Rearrangement::then(const Rearrangement& next) const {
  Rearrangement both = *this;
  for (const Move& move : next.moves_) both.append(move);
  return both;
}

Rearrangement Rearrangement::inverse() const {
  Rearrangement result;
  for (auto move = moves_.rbegin(); move != moves_.rend(); ++move) {
    const AxisList back = inverse_permutation(move->axes);
    result.moves_.push_back({move->to, move->from, back, pick(move->flipped, back)});
  }
  return result;
}

std::vector<Primitive> Rearrangement::views() const {
  std::vector<Primitive> views;
  for (const Move& move : moves_) {
    if (move.is_reshape()) views.push_back({Op::kReshape, ReshapeAttrs{move.to}});
    if (!std::ranges::is_sorted(move.axes)) {
      views.push_back({Op::kTranspose, TransposeAttrs{move.axes}});
    }
    if (contains(move.flipped, true)) views.push_back({Op::kSlice, flip_of(move.to, move.flipped)});
  }
  return views;
}

AxisList long_axes(const Shape& shape) {
  return filter(range(0, count(shape)), each(shape, [](std::int64_t n) { return n != 1; }));
}

}  // namespace weft::ir
