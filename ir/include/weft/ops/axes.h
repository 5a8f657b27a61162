#pragma once

#include <weft/array.h>

#include <concepts>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

namespace weft {

/// The axes that an op works along: `1`, `{0, -1}` or a vector. `{}` means all of them, as NumPy's
/// `None` does; an empty vector means none.
struct Axes {
  Axes() = default;
  Axes(int axis) : list(std::in_place, 1, axis) {}
  Axes(std::initializer_list<int> axes) : list(axes) {}
  Axes(std::vector<int> axes) : list(std::move(axes)) {}

  template <class T>
    requires std::floating_point<T> || std::same_as<T, bool> || std::same_as<T, Array>
  Axes(const T& /*mistake*/) {
    static_assert(!std::same_as<T, bool>, "keepdims follows the axes: write sum(x, {}, true)");
    static_assert(std::same_as<T, bool>,
                  "an axis must be an integer: for the larger or smaller of two values, use "
                  "maximum or minimum");
  }

  std::optional<std::vector<int>> list;
};

}  // namespace weft
