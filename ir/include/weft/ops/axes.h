#pragma once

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

  std::optional<std::vector<int>> list;
};

}  // namespace weft
