// Convolution and pooling. Channels come last: a signal is [..., length, channels], and an image
// [..., height, width, channels], with any number of batch axes.
#pragma once

#include <weft/array.h>

namespace weft {

/// A length for each spatial axis, `{2, 1}`, or one for all of them, `2`.
struct PerAxis {
  PerAxis() = default;
  PerAxis(std::int64_t all) : list(1, all) {}
  PerAxis(std::initializer_list<std::int64_t> each) : list(each) {}
  template <std::floating_point T>
  PerAxis(T /*mistake*/) {
    detail::refuse_float<T>();
  }

  std::vector<std::int64_t> list;
};

/// What surrounds the spatial axes: a width for every side, `1`; one for each axis, `{1, 0}`; or
/// `{before, after}` for each axis, `{{2, 0}}`.
struct Padding {
  using Sides = std::pair<std::int64_t, std::int64_t>;

  Padding(std::int64_t all) : sides(1, {all, all}) {}
  Padding(std::initializer_list<Sides> each) : sides(each) {}
  Padding(std::initializer_list<std::int64_t> each) {
    for (const std::int64_t width : each) sides.emplace_back(width, width);
  }
  template <std::floating_point T>
  Padding(T /*mistake*/) {
    detail::refuse_float<T>();
  }

  /// As much as gives ceil(length / stride) results. An odd element goes after.
  static Padding same() {
    Padding padding(0);
    padding.is_same = true;
    return padding;
  }

  std::vector<Sides> sides;
  bool is_same = false;
};

struct ConvOptions {
  PerAxis stride = 1;
  Padding padding = 0;
  /// The distance between the elements that a window reads.
  PerAxis dilation = 1;
  /// Splits the input and the output channels into this many runs, each convolved on its own.
  std::int64_t groups = 1;
};

struct PoolOptions {
  /// By default the window, so that windows do not overlap.
  PerAxis stride = {};
  Padding padding = 0;
};

/// Slides a kernel, unflipped, over `x` padded with zeros. The kernel is [length, inputs / groups,
/// outputs], with a length for each spatial axis.
WEFT_API Array conv1d(const Operand& x, const Operand& kernel, const ConvOptions& options = {});
WEFT_API Array conv2d(const Operand& x, const Operand& kernel, const ConvOptions& options = {});
WEFT_API Array conv3d(const Operand& x, const Operand& kernel, const ConvOptions& options = {});

/// The transpose of the convolution with this kernel and these options, so the channels of `x` are
/// the kernel's last axis. Several lengths convolve to that of `x`: the result has the shortest,
/// plus `extra`, which is less than the stride. With `Padding::same()` it has the longest.
WEFT_API Array conv_transpose1d(const Operand& x, const Operand& kernel,
                                const ConvOptions& options = {}, const PerAxis& extra = 0);
WEFT_API Array conv_transpose2d(const Operand& x, const Operand& kernel,
                                const ConvOptions& options = {}, const PerAxis& extra = 0);
WEFT_API Array conv_transpose3d(const Operand& x, const Operand& kernel,
                                const ConvOptions& options = {}, const PerAxis& extra = 0);

/// The `max` of each window, channel by channel. Padding never wins.
WEFT_API Array max_pool1d(const Operand& x, const PerAxis& window, const PoolOptions& options = {});
WEFT_API Array max_pool2d(const Operand& x, const PerAxis& window, const PoolOptions& options = {});
/// The `mean` of each window, channel by channel. Padding counts as zeros.
WEFT_API Array avg_pool1d(const Operand& x, const PerAxis& window, const PoolOptions& options = {});
WEFT_API Array avg_pool2d(const Operand& x, const PerAxis& window, const PoolOptions& options = {});

}  // namespace weft
