// The values that the rules of `checked` work on.
//
// Note [Marks]
//
// A fault matters only if it reaches a result or an effect, yet must be named where it began. So
// each element of a value has a mark: a u64 that is 0 if the element is sound, and otherwise says
// when its fault began (timeline.h). Marks go wherever the data goes, and are dropped with it, as
// by a select. An earlier moment is a greater mark, so where faults meet the maximum keeps the
// first.
//
// The low bits hold a Cause. A NaN's mark lasts only while the element is NaN, so isnan(x) is
// sound. The other faults leave a plausible number behind, and their marks last: they pass through
// every op, except where a sound zero makes the result the same whatever that number is.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/src/trace/build.h"
#include "transforms/src/check/timeline.h"

namespace weft::transforms {

/// The odd ones last.
enum class Cause : std::uint8_t {
  kNan = 0,
  kConvertedNan = 1,  ///< A NaN that has since become an integer.
  kIdle = 2,          ///< No fault, and no moment: an update that is there to change nothing.
  kOperand = 3,       ///< An index, a divisor or an assertion's condition.
};

inline constexpr int kCauseBits = 2;
inline constexpr std::uint64_t kIdleMark = static_cast<std::uint64_t>(Cause::kIdle);
/// The marks of faults are at least this.
inline constexpr std::uint64_t kLeastFault = 1U << kCauseBits;

struct Marked {
  Array value;
  Array marks;           // of the value's shape; empty if they are all 0
  bool lasting = false;  // whether some of them may last

  bool is_marked() const { return ir::has_value(marks); }
  /// The marks, as zeros if need be.
  Array dense_marks() const;
  /// Only the marks that last; empty if there are none.
  Array lasting_marks() const;
  /// With these lasting marks too, which may be empty or a scalar.
  Marked tainted(const Array& more) const;
};

using MarkedList = std::vector<Marked>;

ir::Arrays values_of(const MarkedList& list);

/// The marks of the earlier faults. Either may be empty.
Array earlier(const Array& a, const Array& b);
/// The earliest mark along the axes, or along all. Empty if `marks` is.
Array earliest(const Array& marks, const ir::AxisList& axes);
Array earliest(const Array& marks);
/// The marks where `keep` is true, and 0 elsewhere. Empty if `marks` is.
Array only_where(const Array& keep, const Array& marks);
/// `spoil` of the marks if the scalar `mark` is that of a fault, and otherwise the marks untouched.
/// A sound step of a loop then does not go through all the marks of a large carry.
Array if_faulty(const Array& mark, const Array& marks, ir::ArrayFn spoil);

/// A moment of the timeline, which inside a loop is known only as the program runs.
class Moment {
 public:
  /// `mark` is the u64 scalar that a NaN born at this moment would have.
  explicit Moment(Array mark) : mark_(std::move(mark)) {}
  /// Where a program starts.
  static Moment first();
  /// The number of the moment at which a marked fault began.
  static std::uint64_t number_of(std::uint64_t mark);

  const Array& mark() const { return mark_; }
  Moment after(std::uint64_t moments) const;
  /// After `trips`, a u64 scalar, of this many moments each.
  Moment after(const Array& trips, std::uint64_t moments) const;
  /// Marks for faults in this moment and those after it, one for each element of `shape`.
  Array marks(const Shape& shape, Cause cause) const;

 private:
  Array mark_;
};

}  // namespace weft::transforms
