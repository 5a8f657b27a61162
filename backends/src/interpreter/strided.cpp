#include "backends/src/interpreter/strided.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <array>
#include <cstring>
#include "ir/src/array/storage.h"
#include "ir/src/core/lists.h"

namespace weft::backends::interpreter {
namespace {

constexpr int kLineBytes = ir::Storage::kAlignment;

/// Strides are in bytes here.
struct Axis {
  std::int64_t length, to, from;
};

template <int Width>
void copy_line(Axis line, std::byte* to, const std::byte* from) {
  if (line.to == Width && line.from == Width) {
    std::memcpy(to, from, line.length * Width);
  } else if (line.to == Width && line.from == 0 && std::count(from, from + Width, *from) == Width) {
    std::memset(to, std::to_integer<int>(*from), line.length * Width);
  } else if (line.to == Width && line.from == 0) {
    std::array<std::byte, kLineBytes> repeated;
    for (std::size_t i = 0; i < repeated.size(); i += Width) std::memcpy(&repeated[i], from, Width);
    std::int64_t left = line.length * Width;
    for (; left >= std::ssize(repeated); left -= repeated.size(), to += repeated.size())
      std::memcpy(to, repeated.data(), repeated.size());
    std::memcpy(to, repeated.data(), left);
  } else {
    for (std::int64_t i = 0; i < line.length; ++i)
      std::memcpy(to + i * line.to, from + i * line.from, Width);
  }
}

template <int Width>
void copy_axes(absl::Span<const Axis> axes, std::byte* to, const std::byte* from) {
  const Axis outer = axes[0], line = axes.back();
  if (axes.size() == 1) return copy_line<Width>(line, to, from);
  if (axes.size() > 2) {
    for (std::int64_t i = 0; i < outer.length; ++i)
      copy_axes<Width>(axes.subspan(1), to + i * outer.to, from + i * outer.from);
    return;
  }
  // A transpose goes a few columns at a time, whose lines then stay in cache.
  const std::int64_t most = std::abs(line.from) > kLineBytes ? kLineBytes / Width : line.length;
  for (std::int64_t first = 0; first < line.length; first += most) {
    for (std::int64_t i = 0; i < outer.length; ++i) {
      copy_line<Width>({std::min(most, line.length - first), line.to, line.from},
                       to + i * outer.to + first * line.to,
                       from + i * outer.from + first * line.from);
    }
  }
}

}  // namespace

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (int axis = ir::count(shape) - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return strides;
}

void copy_box(Lengths box, int width, std::byte* to, Lengths to_strides, const std::byte* from,
              Lengths from_strides) {
  absl::InlinedVector<Axis, 4> axes;
  for (std::size_t i = 0; i < box.size(); ++i) {
    if (box[i] == 0) return;
    if (box[i] == 1) continue;
    Axis axis{box[i], to_strides[i] * width, from_strides[i] * width};
    if (!axes.empty() && axes.back().to == axis.to * axis.length &&
        axes.back().from == axis.from * axis.length) {
      axis.length *= axes.back().length;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  if (axes.empty()) axes.push_back({1, 0, width});
  switch (width) {
    case 1: return copy_axes<1>(axes, to, from);
    case 2: return copy_axes<2>(axes, to, from);
    case 4: return copy_axes<4>(axes, to, from);
    case 8: return copy_axes<8>(axes, to, from);
    default: return copy_axes<16>(axes, to, from);
  }
}

}  // namespace weft::backends::interpreter
