// Small operations on the lists that passes handle all the time: of axes, types and values.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <type_traits>
#include <utility>
#include <vector>

namespace weft::ir {

using Mask = std::vector<bool>;

/// The length as an int, to compare with axes and operand positions.
template <class T>
int count(const std::vector<T>& list) {
  return static_cast<int>(list.size());
}

template <class T, class U>
bool contains(const std::vector<T>& list, const U& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

/// The first position of `item`, or -1.
template <class T, class U>
int position(const std::vector<T>& list, const U& item) {
  const auto found = std::find(list.begin(), list.end(), item);
  return found == list.end() ? -1 : static_cast<int>(found - list.begin());
}

/// begin, begin + 1, ..., end - 1.
inline std::vector<int> range(int begin, int end) {
  std::vector<int> result(std::max(end - begin, 0));
  std::iota(result.begin(), result.end(), begin);
  return result;
}

/// The axes below `rank` that are not in `axes`, ascending.
inline std::vector<int> other_axes(int rank, const std::vector<int>& axes) {
  std::vector<int> result = range(0, rank);
  std::erase_if(result, [&](int axis) { return contains(axes, axis); });
  return result;
}

inline std::vector<int> inverse_permutation(const std::vector<int>& order) {
  std::vector<int> result(order.size());
  for (int i = 0; i < count(order); ++i) result[order[i]] = i;
  return result;
}

template <class T, class... Rest>
std::vector<T> join(std::vector<T> first, const Rest&... rest) {
  (first.insert(first.end(), rest.begin(), rest.end()), ...);
  return first;
}

template <class T>
std::vector<T> sublist(const std::vector<T>& list, std::size_t begin, std::size_t end) {
  return {list.begin() + static_cast<std::ptrdiff_t>(begin),
          list.begin() + static_cast<std::ptrdiff_t>(end)};
}

template <class T>
std::vector<T> sublist(const std::vector<T>& list, std::size_t begin) {
  return sublist(list, begin, list.size());
}

/// list[positions[0]], list[positions[1]], ...
template <class T>
std::vector<T> pick(const std::vector<T>& list, const std::vector<int>& positions) {
  std::vector<T> result;
  result.reserve(positions.size());
  for (const int i : positions) result.push_back(list[i]);
  return result;
}

/// The items whose flag equals `wanted`.
template <class T>
std::vector<T> filter(const std::vector<T>& list, const Mask& flags, bool wanted = true) {
  std::vector<T> result;
  for (std::size_t i = 0; i < list.size(); ++i) {
    if (flags[i] == wanted) result.push_back(list[i]);
  }
  return result;
}

template <class T, class F>
auto each(const std::vector<T>& list, F&& f) {
  std::vector<std::decay_t<decltype(f(list[0]))>> result;
  result.reserve(list.size());
  for (const auto& item : list) result.push_back(f(item));
  return result;
}

template <class T>
std::vector<T> inserted(std::vector<T> list, int at, std::type_identity_t<T> item) {
  list.insert(list.begin() + at, std::move(item));
  return list;
}

template <class T>
std::vector<T> erased(std::vector<T> list, int at) {
  list.erase(list.begin() + at);
  return list;
}

}  // namespace weft::ir
