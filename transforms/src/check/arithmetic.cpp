// The marks of elementwise ops, reductions, products and sorts.
#include "ir/src/ops/ops.h"

#include "transforms/src/check/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// `y`, given the marks that reach it. A NaN keeps them, or is born here; a number keeps those that
/// last.
Marked computed(const Visit& visit, const Marked& y) {
  const Array lasting = y.lasting_marks();
  if (!is_inexact(y.value.dtype())) return {y.value, lasting, y.lasting};
  const Array if_nan = earlier(y.marks, visit.marks(y.value.shape(), Cause::kNan));
  return {y.value, where(isnan(y.value), if_nan, Marked{y.value, lasting}.dense_marks()),
          y.lasting};
}

bool any_lasting(const MarkedList& in) { return contains(Layout::of(in).lasting, true); }

/// Where `x` is `number`, and no fault made it so.
Array is_soundly(const Marked& x, int number) {
  const Array equal = x.value == filled(x.value.type(), number);
  return x.is_marked() ? equal && x.marks == 0 : equal;
}

/// The marks that reach `y` through an op in which an operand of `absorbing` settles the result.
Array past_absorption(const Marked& a, const Marked& b, const Array& y, int absorbing) {
  const Array settled = is_soundly({y}, absorbing);
  return earlier(only_where(!(settled && is_soundly(b, absorbing)), a.marks),
                 only_where(!(settled && is_soundly(a, absorbing)), b.marks));
}

Array marks_of_operands(ScalarOp op, const MarkedList& in, const Array& y) {
  if (any_lasting(in)) {
    if (op == ScalarOp::kMul || op == ScalarOp::kScale || op == ScalarOp::kUnscale ||
        op == ScalarOp::kAnd) {
      return past_absorption(in[0], in[1], y, 0);
    }
    if (op == ScalarOp::kOr && y.dtype() == boolean) return past_absorption(in[0], in[1], y, 1);
  }
  Array marks;
  for (const Marked& x : in) marks = earlier(marks, x.marks);
  return marks;
}

Marked mark_select(const Visit& visit, const MarkedList& in, const Array& y) {
  const Marked& choice = in[0];
  const bool idle_write = origin_of(visit.equation).role == Role::kIdleWrite;
  Marked out{y, {}, in[1].lasting || in[2].lasting};
  if (idle_write) {
    out.marks = where(choice.value, in[1].dense_marks(), kIdleMark);
  } else if (in[1].is_marked() || in[2].is_marked()) {
    out.marks = where(choice.value, in[1].dense_marks(), in[2].dense_marks());
  }
  if (choice.lasting) out = out.tainted(only_where(in[1].value != in[2].value, choice.marks));
  return idle_write ? out : computed(visit, out);
}

/// A NaN that becomes an integer leaves a plausible number, as a bad index does.
Marked mark_rounding(const Visit& visit, const Marked& x, const Array& y) {
  const Array marks = computed(visit, x).marks;
  return {y, only_where(marks != 0, marks | static_cast<std::uint64_t>(Cause::kConvertedNan)),
          true};
}

bool compares_index(const Equation& equation, DType dtype) {
  const std::vector<ScalarOp> ops = {ScalarOp::kEqual, ScalarOp::kLessEqual, ScalarOp::kMax,
                                     ScalarOp::kMin};
  return origin_of(equation).role == Role::kIndexBelow && is_integer(dtype) &&
         contains(ops, equation.as<MapAttrs>().op);
}

/// One side of a product.
struct Factor {
  const Marked& x;
  const AxisList& batch;
  const AxisList& contracted;

  AxisList free() const { return other_axes(x.value.rank(), join(batch, contracted)); }

  /// For each element of the product, the earliest mark among its terms.
  Array marks_in(const Array& y, int first_free) const {
    if (!x.is_marked()) return {};
    const AxisList kept = join(batch, free());
    const Array lines = earliest(ir::transpose(x.marks, join(kept, contracted)),
                                 range(count(kept), x.value.rank()));
    return ir::broadcast(
        lines, y.shape(),
        join(range(0, count(batch)), range(first_free, first_free + count(free()))));
  }

  Array is_faulty() const { return convert(x.marks >= kLeastFault, f32); }
  Array is_nonzero() const { return convert(!is_soundly(x, 0), f32); }
};

}  // namespace

Array marks_outside(const Visit& visit, const Array& index, std::int64_t size) {
  const Array wide = convert(index, i64);
  return only_where(wide < 0 || wide >= size, visit.marks(index.shape(), Cause::kOperand));
}

Marked mark_map(const Visit& visit, const MarkedList& in, const Array& y) {
  const ScalarOp op = visit.equation.as<MapAttrs>().op;
  const DType dtype = in.back().value.dtype();
  if (op == ScalarOp::kOpaque || op == ScalarOp::kStopGradient)
    return {y, in[0].marks, in[0].lasting};
  if (op == ScalarOp::kSelect) return mark_select(visit, in, y);
  if (op == ScalarOp::kConvert && is_inexact(dtype) && is_integer(y.dtype())) {
    return mark_rounding(visit, in[0], y);
  }
  Marked out = computed(visit, {y, marks_of_operands(op, in, y), any_lasting(in)});
  if ((op == ScalarOp::kFloorDiv || op == ScalarOp::kRemainder) && is_integer(dtype)) {
    return out.tainted(only_where(in[1].value == 0, visit.marks(y.shape(), Cause::kOperand)));
  }
  if (compares_index(visit.equation, dtype)) {
    for (const Marked& x : in) {
      out = out.tainted(marks_outside(visit, x.value, origin_of(visit.equation).size));
    }
  }
  return out;
}

Marked mark_reduce(const Visit& visit, const Marked& x, const Array& y) {
  return computed(visit, {y, earliest(x.marks, visit.equation.as<ReduceAttrs>().axes), x.lasting});
}

// A lasting fault counts only in a term whose other factor is not zero. Otherwise a row that
// `where` hides would still reach the gradient of a weight, through its cotangent of zeros.
Marked mark_dot(const Visit& visit, const MarkedList& in, const Array& y) {
  const auto& attrs = visit.equation.as<DotAttrs>();
  const Factor a{in[0], attrs.lhs_batch, attrs.lhs_contract};
  const Factor b{in[1], attrs.rhs_batch, attrs.rhs_contract};
  Array left = a.marks_in(y, count(a.batch));
  Array right = b.marks_in(y, count(a.batch) + count(a.free()));
  const auto counts = [&](const Array& p, const Array& q) {
    return isnan(y) || ir::dot(p, q, attrs) > 0;
  };
  if (a.x.lasting) left = only_where(counts(a.is_faulty(), b.is_nonzero()), left);
  if (b.x.lasting) right = only_where(counts(a.is_nonzero(), b.is_faulty()), right);
  return computed(visit, {y, earlier(left, right), any_lasting(in)});
}

Marked mark_argsort(int axis, const Marked& x, const Array& y) {
  if (!x.lasting) return {y};
  return {y, broadcast_axis(earliest(x.lasting_marks(), {axis}), axis, y.shape()[axis]), true};
}

Marked mark_opaque(const Visit& visit, const MarkedList& in, const Array& y) {
  Array mark;
  for (const Marked& x : in) mark = earlier(mark, earliest(x.marks));
  return computed(visit, {y, Marked{y}.tainted(mark).marks, any_lasting(in)});
}

// Marks stay in their own lane, which is how the error comes to name it.
Marked mark_collective(const Visit& visit, const MarkedList& in, const Array& y) {
  if (in.empty()) return {y};
  const bool keeps_places = y.rank() >= in[0].value.rank();
  return computed(
      visit, {y, Marked{y}.tainted(keeps_places ? in[0].marks : earliest(in[0].marks, {0})).marks,
              in[0].lasting});
}

}  // namespace weft::transforms
