// The marks of gather and scatter; see Note [Gather and scatter]. Until there is a fault, they cost
// as much as the windows do, so a loop that updates a large array in place stays linear.
#include "ir/src/ops/ops.h"

#include "ir/src/core/thresholds.h"
#include "transforms/src/check/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// For each position, the mark of its indices: their own, or a new one if its window does not fit.
Array position_marks(const Visit& visit, const Array& operand, const MarkedList& indices) {
  const auto& attrs = visit.equation.as<IndexAttrs>();
  const Role role = origin_of(visit.equation).role;
  const bool reads_for_idle = role == Role::kIdleWrite && visit.equation.op == Op::kGather;
  if (role == Role::kOwnIndex || reads_for_idle) return {};
  Array marks;
  for (int k = 0; k < count(indices); ++k) {
    marks = earlier(marks, indices[k].lasting_marks());
    const int axis = attrs.axes[k];
    const std::int64_t starts = operand.shape()[axis] - attrs.sizes[axis] + 1;
    marks = earlier(marks, marks_outside(visit, indices[k].value, starts));
  }
  return marks;
}

/// Repeats each position's mark over its window.
Array over_windows(const Array& marks, const Shape& windows) {
  return has_value(marks) ? ir::broadcast(marks, windows, range(0, marks.rank())) : marks;
}

class Scatter {
 public:
  Scatter(const Visit& visit, const MarkedList& in, const Array& y)
      : visit_(visit),
        attrs_(visit.equation.as<IndexAttrs>()),
        operand_(in[0]),
        updates_(in[1]),
        indices_(values_of(sublist(in, 2))),
        y_(y),
        misplaced_(over_windows(position_marks(visit, y, sublist(in, 2)), in[1].value.shape())) {}

  Marked marked() const {
    const bool lasting = operand_.lasting || updates_.lasting || has_value(misplaced_);
    const Array strays = only_where(changes(), misplaced_);
    const Array terms = attrs_.add ? term_marks() : Array();
    const Array marks = attrs_.add ? operand_.marks : overwritten_marks();
    if (!has_value(strays) && !has_value(terms)) return {y_, marks, lasting};

    const auto spoil = [&](const Arrays& old) {
      return Arrays{earlier(old[0], earlier(landed(terms), in_its_example(strays)))};
    };
    const Arrays old = {Marked{y_, marks}.dense_marks()};
    if (y_.size() <= kClearGain * updates_.value.size()) return {y_, spoil(old)[0], lasting};
    return {y_, if_faulty(earliest(earlier(strays, terms)), old[0], spoil), lasting};
  }

 private:
  /// Where an update matters. One that does not is no fault, wherever it points: it is that of an
  /// idle lane, or the cotangent of a read that `where` hides.
  Array changes() const {
    return attrs_.add ? updates_.value != 0 : updates_.dense_marks() != kIdleMark;
  }

  Array overwritten_marks() const {
    if (!operand_.is_marked() && !updates_.is_marked()) return {};
    const Array old = operand_.dense_marks();
    const Array written =
        where(changes(), updates_.dense_marks(), ir::gather(old, indices_, attrs_));
    return ir::scatter(old, written, indices_, attrs_);
  }

  /// The marks of the updates that are added, with new ones where a sum is NaN.
  Array term_marks() const {
    if (!is_inexact(y_.dtype())) return updates_.lasting_marks();
    const Array born =
        over_windows(visit_.marks(indices_[0].shape(), Cause::kNan), updates_.value.shape());
    return earlier(updates_.marks, only_where(isnan(ir::gather(y_, indices_, attrs_)), born));
  }

  /// A scatter cannot take a maximum, so it only counts which elements a fault lands on.
  Array landed(const Array& terms) const {
    if (!has_value(terms)) return terms;
    const Array hits = ir::scatter(filled({i64, y_.shape()}, 0), convert(terms >= kLeastFault, i64),
                                   indices_, attrs_);
    return only_where(hits > 0, in_its_example(terms));
  }

  /// For each element of the operand, the earliest of the windows' marks that some index could have
  /// sent there. A write that is dropped has no element of its own, so it spoils all of those.
  Array in_its_example(const Array& marks) const {
    if (!has_value(marks)) return marks;
    const AxisList in_window = other_axes(y_.rank(), attrs_.operand_batch);
    const AxisList unindexed = other_axes(y_.rank(), attrs_.axes);
    const AxisList kept = each(unindexed, [&](int axis) {
      const int pair = position(attrs_.operand_batch, axis);
      return pair >= 0 ? attrs_.index_batch[pair] : indices_[0].rank() + position(in_window, axis);
    });
    const Array ordered = ir::transpose(marks, join(kept, other_axes(marks.rank(), kept)));
    return ir::broadcast(earliest(ordered, range(count(kept), marks.rank())), y_.shape(),
                         unindexed);
  }

  const Visit& visit_;
  const IndexAttrs& attrs_;
  const Marked& operand_;
  const Marked& updates_;
  Arrays indices_;
  const Array& y_;
  Array misplaced_;  // of the windows' shape
};

}  // namespace

Marked mark_gather(const Visit& visit, const MarkedList& in, const Array& y) {
  const Marked& operand = in[0];
  const MarkedList indices = sublist(in, 1);
  Marked out{y, {}, operand.lasting};
  if (operand.is_marked()) {
    out.marks = ir::gather(operand.marks, values_of(indices), visit.equation.as<IndexAttrs>());
  }
  return out.tainted(over_windows(position_marks(visit, operand.value, indices), y.shape()));
}

Marked mark_scatter(const Visit& visit, const MarkedList& in, const Array& y) {
  if (in[1].value.size() == 0) return {y, in[0].marks, in[0].lasting};
  return Scatter(visit, in, y).marked();
}

}  // namespace weft::transforms
