// Ops across a named axis. Each lane of the axis runs the same function on its own values, and
// these ops are how the lanes meet. vmap names its axis with VmapOptions::axis_name, and on_ranks
// gives one to processes. An inner axis hides an outer one of the same name.
//
// Inside a cond or a while_loop on which the lanes disagree, only the lanes that are there take
// part. A derivative inside the axis is that of the sum of all the lanes' results, with respect to
// this lane's argument.
#pragma once

#include <weft/tree.h>

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace weft {

namespace detail {

using Collective = Array (*)(const Array& x, std::string_view axis, Location where);

WEFT_API Array psum_leaf(const Array& x, std::string_view axis, Location where);
WEFT_API Array pmean_leaf(const Array& x, std::string_view axis, Location where);
WEFT_API Array pmax_leaf(const Array& x, std::string_view axis, Location where);
WEFT_API Array pmin_leaf(const Array& x, std::string_view axis, Location where);
WEFT_API Array all_gather_leaf(const Array& x, std::string_view axis, Location where);
WEFT_API Array psum_scatter_leaf(const Array& x, std::string_view axis, Location where);
WEFT_API Array all_to_all_leaf(const Array& x, std::string_view axis, Location where);
WEFT_API Array ppermute_leaf(const Array& x, std::string_view axis,
                             const std::vector<std::pair<int, int>>& pairs, Location where);

template <class T>
AsTree<T> across(Collective op, const T& tree, std::string_view axis, Location where) {
  return tree::map([&](const Array& x) { return op(x, axis, where); }, as_tree(tree));
}

}  // namespace detail

/// The sum over the lanes of each array in a tree. Its dtypes are those of `sum`.
template <class T>
[[nodiscard(WEFT_KEEP_RESULT)]] detail::AsTree<T> psum(const T& tree, std::string_view axis,
                                                       Location where = Location::here()) {
  return detail::across(detail::psum_leaf, tree, axis, where);
}

/// The mean over the lanes, in a float dtype.
template <class T>
[[nodiscard(WEFT_KEEP_RESULT)]] detail::AsTree<T> pmean(const T& tree, std::string_view axis,
                                                        Location where = Location::here()) {
  return detail::across(detail::pmean_leaf, tree, axis, where);
}

/// The elementwise maximum over the lanes. It keeps NaN, and ties share the derivative evenly.
template <class T>
[[nodiscard(WEFT_KEEP_RESULT)]] detail::AsTree<T> pmax(const T& tree, std::string_view axis,
                                                       Location where = Location::here()) {
  return detail::across(detail::pmax_leaf, tree, axis, where);
}

/// As `pmax`, for the minimum.
template <class T>
[[nodiscard(WEFT_KEEP_RESULT)]] detail::AsTree<T> pmin(const T& tree, std::string_view axis,
                                                       Location where = Location::here()) {
  return detail::across(detail::pmin_leaf, tree, axis, where);
}

/// Every lane's value, stacked along a new first axis. A lane that takes no part gives zeros.
template <class T>
[[nodiscard(WEFT_KEEP_RESULT)]] detail::AsTree<T> all_gather(const T& tree, std::string_view axis,
                                                             Location where = Location::here()) {
  return detail::across(detail::all_gather_leaf, tree, axis, where);
}

/// Each array has a row for each lane. Gives this lane its own row of their `psum`.
template <class T>
[[nodiscard(WEFT_KEEP_RESULT)]] detail::AsTree<T> psum_scatter(const T& tree, std::string_view axis,
                                                               Location where = Location::here()) {
  return detail::across(detail::psum_scatter_leaf, tree, axis, where);
}

/// Each array has a row for each lane. Row i of the result is the one that lane i has for this
/// lane.
template <class T>
[[nodiscard(WEFT_KEEP_RESULT)]] detail::AsTree<T> all_to_all(const T& tree, std::string_view axis,
                                                             Location where = Location::here()) {
  return detail::across(detail::all_to_all_leaf, tree, axis, where);
}

/// Sends from the first lane of each pair to the second. No lane sends or receives twice, and one
/// that is sent nothing gets zeros.
template <class T>
[[nodiscard(WEFT_KEEP_RESULT)]] detail::AsTree<T> ppermute(
    const T& tree, std::string_view axis, const std::vector<std::pair<int, int>>& pairs,
    Location where = Location::here()) {
  return tree::map([&](const Array& x) { return detail::ppermute_leaf(x, axis, pairs, where); },
                   detail::as_tree(tree));
}

/// This lane's position along the axis, as an i32 scalar.
WEFT_API Array axis_index(std::string_view axis, Location where = Location::here());

/// How many lanes the axis has. It is known while tracing, so it can go into a shape.
WEFT_API std::int64_t axis_size(std::string_view axis, Location where = Location::here());

}  // namespace weft
