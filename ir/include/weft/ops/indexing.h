// Reading and writing parts of an array.
//
// A C++ index that is out of range throws. An index held in an array wraps once if it is negative;
// after that, reads clamp it and writes drop it. Writes return a new array, in the dtype of `x`.
#pragma once

#include <weft/array.h>

#include <variant>

namespace weft {

/// Python's `start:stop:step`: `Slice{1, 5}`, `Slice{.step = -1}`, or `Slice{}` for a whole axis.
struct Slice {
  detail::OptionalInteger start = {};
  detail::OptionalInteger stop = {};
  std::int64_t step = 1;
};

struct NewAxis {};
struct Ellipsis {};

// NOLINTBEGIN(readability-identifier-naming): NumPy's and Python's names.
inline constexpr NewAxis newaxis;    ///< Inserts an axis of length 1.
inline constexpr Ellipsis ellipsis;  ///< Stands for the axes that no other index names.
// NOLINTEND(readability-identifier-naming)

namespace detail {

/// What `i, j` gives. It stands for `j` everywhere but between brackets, where it is refused.
template <class Last>
struct Comma {
  operator Last() const { return last; }

  Last last;
};
template <>
struct Comma<Array> : DroppableArray {};

template <class T>
concept Subscript = std::integral<T> || std::same_as<T, Array> || std::same_as<T, Slice> ||
                    std::same_as<T, NewAxis> || std::same_as<T, Ellipsis>;

inline Comma<Array> comma(const Array& last) { return {{last}}; }
template <class Last>
Comma<Last> comma(const Last& last) {
  return {last};
}

template <class Before, Subscript Last>
Comma<Last> operator,(const Comma<Before>& /*before*/, const Last& last) {
  return comma(last);
}

}  // namespace detail

template <detail::Subscript First, detail::Subscript Last>
detail::Comma<Last> operator,(const First& /*first*/, const Last& last) {
  return detail::comma(last);
}

/// One item between the brackets of `x[...]`.
class Index {
 public:
  using Item = std::variant<detail::Scalar, Array, Slice, NewAxis, Ellipsis>;

  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Index(T position, Location where = Location::here())
      : item_(detail::Scalar(position)), where_(where) {}
  Index(Array positions, Location where = Location::here())
      : item_(std::move(positions)), where_(where) {}
  Index(Slice slice, Location where = Location::here()) : item_(slice), where_(where) {}
  Index(NewAxis tag, Location where = Location::here()) : item_(tag), where_(where) {}
  Index(Ellipsis tag, Location where = Location::here()) : item_(tag), where_(where) {}

  template <std::floating_point T>
  Index(T /*mistake*/) {
    detail::refuse_float<T>();
  }
  template <class T>
  Index(detail::Comma<T> /*mistake*/) {
    static_assert(detail::kNever<T>, "before C++23, x[i, j] means x[j]: write x[{i, j}]");
  }

  const Item& item() const { return item_; }
  Location where() const { return where_; }

 private:
  Item item_;
  Location where_;
};

/// Overwrites, or adds to, what `x[indices]` reads. On repeats the last write wins.
WEFT_API Array set_at(const Operand& x, const std::vector<Index>& indices, const Operand& values);
WEFT_API Array add_at(const Operand& x, const std::vector<Index>& indices, const Operand& values);
/// Keeps the largest, the smallest or the product of each element and the values that land on it.
WEFT_API Array max_at(const Operand& x, const std::vector<Index>& indices, const Operand& values);
WEFT_API Array min_at(const Operand& x, const std::vector<Index>& indices, const Operand& values);
WEFT_API Array multiply_at(const Operand& x, const std::vector<Index>& indices,
                           const Operand& values);

/// Row i of the result combines the rows of `x` whose segment is i. The segments may be in any
/// order; a row whose segment is not from 0 to `count` - 1 is left out.
WEFT_API Array segment_sum(const Operand& x, const Operand& segments, std::int64_t count);
WEFT_API Array segment_prod(const Operand& x, const Operand& segments, std::int64_t count);
WEFT_API Array segment_max(const Operand& x, const Operand& segments, std::int64_t count);
WEFT_API Array segment_min(const Operand& x, const Operand& segments, std::int64_t count);

/// The entries at `indices`, whose axes replace `axis`. With no axis, `x` is flattened first.
WEFT_API Array take(const Operand& x, const Operand& indices, std::optional<int> axis = {});
/// Each line along `axis` is read at its own indices. The other axes broadcast.
WEFT_API Array take_along_axis(const Operand& x, const Operand& indices, int axis = -1);

/// Overwrites, or adds to, what `take(x, indices, axis)` reads.
WEFT_API Array scatter_set(const Operand& x, const Operand& indices, const Operand& updates,
                           int axis = 0);
WEFT_API Array scatter_add(const Operand& x, const Operand& indices, const Operand& updates,
                           int axis = 0);

/// Reads or overwrites a window, given a scalar start for each axis. A start, be it an array or a
/// number, wraps once if negative and is then clamped so that the window fits.
WEFT_API Array dynamic_slice(const Operand& x, const std::vector<Operand>& starts,
                             const Shape& sizes);
WEFT_API Array dynamic_update_slice(const Operand& x, const Operand& update,
                                    const std::vector<Operand>& starts);

/// Ascending and stable, with NaN last: the values, or their positions as i32.
WEFT_API Array sort(const Operand& x, int axis = -1);
WEFT_API Array argsort(const Operand& x, int axis = -1);
/// The `k` largest values, descending, and their positions. The earlier of a tie comes first.
[[nodiscard(WEFT_KEEP_RESULT)]] WEFT_API std::pair<Array, Array> top_k(const Operand& x,
                                                                       std::int64_t k,
                                                                       int axis = -1);

/// Among equal values, the place before the first or after the last.
enum class Side : std::uint8_t { kLeft, kRight };

/// The i32 place at which each value would go in a vector that is ordered as `sort` leaves it.
WEFT_API Array searchsorted(const Operand& sorted, const Operand& values, Side side = Side::kLeft);
/// At each `x`, the line through the points (xs, ys), which is level beyond them. `xs` ascends.
WEFT_API Array interp(const Operand& x, const Operand& xs, const Operand& ys);
/// Whether each element is among the `candidates`.
WEFT_API Array isin(const Operand& x, const Operand& candidates);

WEFT_INTEGER_AFTER(segment_sum, const Operand&, const Operand&)
WEFT_INTEGER_AFTER(segment_prod, const Operand&, const Operand&)
WEFT_INTEGER_AFTER(segment_max, const Operand&, const Operand&)
WEFT_INTEGER_AFTER(segment_min, const Operand&, const Operand&)
WEFT_INTEGER_AFTER(take, const Operand&, const Operand&)
WEFT_INTEGER_AFTER(take_along_axis, const Operand&, const Operand&)
WEFT_INTEGER_AFTER(scatter_set, const Operand&, const Operand&, const Operand&)
WEFT_INTEGER_AFTER(scatter_add, const Operand&, const Operand&, const Operand&)
WEFT_INTEGER_AFTER(sort, const Operand&)
WEFT_INTEGER_AFTER(argsort, const Operand&)
WEFT_INTEGER_AFTER(top_k, const Operand&)
WEFT_INTEGER_AFTER(top_k, const Operand&, std::int64_t)

}  // namespace weft
