#include "transforms/src/check/marks.h"

#include "ir/src/ops/ops.h"

#include "ir/src/control/bind.h"
#include "ir/src/core/thresholds.h"

namespace weft::transforms {

using namespace ir;

namespace {}  // namespace

Array Marked::dense_marks() const { return is_marked() ? marks : filled({u64, value.shape()}, 0); }

Array Marked::lasting_marks() const {
  return lasting ? only_where((marks & 1) != 0, marks) : Array();
}

Marked Marked::tainted(const Array& more) const {
  if (!has_value(more)) return *this;
  const auto spoil = [&](const Arrays& old) {
    return Arrays{earlier(old[0], broadcast_to(more, value.shape()))};
  };
  if (!is_marked() || more.rank() > 0 || value.size() < kBytesWorthABranch / byte_width(u64)) {
    return {value, spoil({marks})[0], true};
  }
  return {value, if_faulty(more, marks, spoil), true};
}

Arrays values_of(const MarkedList& list) {
  return each(list, [](const Marked& x) { return x.value; });
}

Array earlier(const Array& a, const Array& b) {
  if (has_value(a) && has_value(b)) return maximum(a, b);
  return has_value(a) ? a : b;
}

Array earliest(const Array& marks, const AxisList& axes) {
  return has_value(marks) ? ir::reduce(ScalarOp::kMax, marks, axes) : marks;
}

Array earliest(const Array& marks) {
  return has_value(marks) ? earliest(marks, range(0, marks.rank())) : marks;
}

Array only_where(const Array& keep, const Array& marks) {
  return has_value(marks) ? where(keep, marks, 0) : marks;
}

Array if_faulty(const Array& mark, const Array& marks, ArrayFn spoil) {
  const Traced keep = ir::trace({marks.type()}, [](const Arrays& same) { return same; });
  return bind_cond(convert(mark >= kLeastFault, i32), {keep, ir::trace({marks.type()}, spoil)},
                   {marks})[0];
}

Moment Moment::first() { return Moment(constant(u64, Timeline::kEnd << kCauseBits)); }

std::uint64_t Moment::number_of(std::uint64_t mark) {
  return Timeline::kEnd - (mark >> kCauseBits);
}

Moment Moment::after(std::uint64_t moments) const {
  return Moment(mark_ - (moments << kCauseBits));
}

Moment Moment::after(const Array& trips, std::uint64_t moments) const {
  return Moment(mark_ - trips * (moments << kCauseBits));
}

Array Moment::marks(const Shape& shape, Cause cause) const {
  const Array elements = ir::reshape(ir::iota(u64, Type{u64, shape}.size()), shape);
  return mark_ + static_cast<std::uint64_t>(cause) - (elements << kCauseBits);
}

}  // namespace weft::transforms
