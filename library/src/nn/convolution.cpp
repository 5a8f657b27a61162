// Convolution and pooling, as a product or a reduction over sliding windows.
//
// Cut a spatial axis into blocks as long as the stride. A tap of the kernel then reads the same
// element of a run of consecutive blocks, so the windows are one gather with an index for each tap.
// A program's size does not depend on the kernel's, every transform already knows what to do, and
// lowering reads such a gather in place.
#include <weft/ops.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "ir/src/ops/operands.h"
#include "transforms/src/transpose/transpose.h"

namespace weft {
namespace {

using ir::fail;
using ir::OpScope;
using ir::ScalarOp;

/// Keeps sums and products of two lengths far from overflow.
constexpr std::int64_t kMaxLength = INT32_MAX;

/// How a window moves along one axis.
struct Sweep {
  std::int64_t taps = 1;  // the elements that it reads
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0, after = 0;  // padding
  std::int64_t stops = 0;              // the places where it fits

  std::int64_t span() const { return (taps - 1) * dilation + 1; }
};

using Sweeps = std::vector<Sweep>;

const char* spatial_names(int rank) {
  return rank == 1 ? "length, " : rank == 2 ? "height, width, " : "depth, height, width, ";
}

int first_spatial_axis(const Type& x, int rank) {
  if (x.rank() <= rank) {
    fail("the input ", x, " has too few axes.\n  It must be [..., ", spatial_names(rank),
         "channels].");
  }
  return x.rank() - 1 - rank;
}

template <class T>
std::vector<T> for_each_axis(const std::vector<T>& given, int rank, const char* name) {
  if (given.size() == 1) return std::vector<T>(rank, given[0]);
  if (ir::count(given) != rank) {
    fail("the ", name, " has ", given.size(), " entries, not ", rank,
         ".\n  Give one for each spatial axis, or one for all.");
  }
  return given;
}

Shape positive_lengths(const Shape& given, int rank, const char* name) {
  const auto is_valid = [](std::int64_t length) { return length >= 1 && length <= kMaxLength; };
  if (!std::all_of(given.begin(), given.end(), is_valid)) {
    fail("the ", name, " ", given, " must be from 1 to ", kMaxLength, " on each axis.");
  }
  return for_each_axis(given, rank, name);
}

Padding::Sides same_padding(const Sweep& sweep, std::int64_t length) {
  const std::int64_t last_start = (length - 1) / sweep.stride * sweep.stride;
  const std::int64_t total = std::max<std::int64_t>(last_start + sweep.span() - length, 0);
  return {total / 2, total - total / 2};
}

Sweeps plan_sweeps(const Type& x, int rank, const Shape& window, const ConvOptions& options) {
  const int first = first_spatial_axis(x, rank);
  const Shape taps = positive_lengths(window, rank, "window");
  const Shape strides = positive_lengths(options.stride.list, rank, "stride");
  const Shape dilations = positive_lengths(options.dilation.list, rank, "dilation");
  const auto sides = for_each_axis(options.padding.sides, rank, "padding");
  return ir::each(ir::range(0, rank), [&](int i) {
    Sweep sweep{taps[i], strides[i], dilations[i]};
    const std::int64_t length = x.shape[first + i];
    const auto [before, after] = options.padding.is_same ? same_padding(sweep, length) : sides[i];
    if (std::min(before, after) < 0 || std::max(before, after) > kMaxLength) {
      fail("the padding ", Shape{before, after}, " must be from 0 to ", kMaxLength, ".");
    }
    const std::int64_t padded = before + length + after;
    if (padded < sweep.span()) {
      fail("the window spans ", sweep.span(), " elements, but axis ", first + i, " of ", x, " has ",
           padded, " with its padding.\n  Pad it, and check that the channels are last.");
    }
    sweep.before = before;
    sweep.after = after;
    sweep.stops = (padded - sweep.span()) / sweep.stride + 1;
    if (sweep.stops == 1) sweep.stride = sweep.span();
    return sweep;
  });
}

/// `x` padded with `fill`, and with each spatial axis cut into [blocks, stride].
Array blocked(const Array& x, const Sweeps& sweeps, const Array& fill) {
  Shape shape = ir::sublist(x.shape(), 0, x.rank() - 1 - sweeps.size());
  Array result = x;
  int axis = ir::count(shape);
  for (const Sweep& sweep : sweeps) {
    const std::int64_t blocks = sweep.stops + (sweep.span() - 1) / sweep.stride;
    const std::int64_t length = blocks * sweep.stride;
    std::vector<Padding::Sides> widths(x.rank());
    widths[axis] = {sweep.before,
                    std::max<std::int64_t>(length - sweep.before - x.shape()[axis], 0)};
    result = ir::slice_axis(pad(result, widths, fill), axis++, 0, length);
    shape.insert(shape.end(), {blocks, sweep.stride});
  }
  shape.push_back(x.shape().back());
  return ir::reshape(result, shape);
}

/// Windows that each lie in a block of their own are only a view.
Array disjoint_windows(Array blocks, const Sweeps& sweeps) {
  ir::AxisList taps;
  for (int i = 0; i < ir::count(sweeps); ++i) {
    taps.push_back(blocks.rank() - 2 * (ir::count(sweeps) - i));
    blocks = ir::slice_axis(blocks, taps[i], 0, sweeps[i].taps, sweeps[i].dilation);
  }
  return ir::transpose(blocks, ir::join(taps, ir::other_axes(blocks.rank(), taps)));
}

Array overlapping_windows(const Array& blocks, const Sweeps& sweeps) {
  const int first = blocks.rank() - 1 - 2 * ir::count(sweeps);
  const Shape taps = ir::each(sweeps, [](const Sweep& sweep) { return sweep.taps; });
  ir::IndexAttrs attrs{ir::range(first, blocks.rank() - 1), blocks.shape()};
  Shape shape = ir::join(taps, ir::sublist(blocks.shape(), 0, first));
  ir::Arrays starts;
  for (int i = 0; i < ir::count(sweeps); ++i) {
    const Array position = ir::iota(i64, taps, i) * sweeps[i].dilation;
    starts.push_back(floor_divide(position, sweeps[i].stride));
    starts.push_back(remainder(position, sweeps[i].stride));
    attrs.sizes[first + 2 * i] = sweeps[i].stops;
    attrs.sizes[first + 2 * i + 1] = 1;
    shape.push_back(sweeps[i].stops);
  }
  shape.push_back(blocks.shape().back());
  return ir::reshape(ir::gather(blocks, starts, attrs), shape);
}

/// [taps..., batch..., stops..., channels], with `fill` for the padding.
Array windows(const Array& x, const Sweeps& sweeps, const Array& fill) {
  const Array blocks = blocked(x, sweeps, fill);
  const auto overlaps = [](const Sweep& sweep) { return sweep.span() > sweep.stride; };
  return std::any_of(sweeps.begin(), sweeps.end(), overlaps) ? overlapping_windows(blocks, sweeps)
                                                             : disjoint_windows(blocks, sweeps);
}

void check_kernel(const Type& x, const Type& kernel, int rank, std::int64_t groups) {
  first_spatial_axis(x, rank);
  if (groups < 1) fail("there must be at least one group, not ", groups, ".");
  const std::int64_t inputs = x.shape.back();
  if (inputs % groups != 0) {
    fail("the ", inputs, " channels of ", x, " do not split into ", groups, " groups.");
  }
  if (kernel.rank() != rank + 2 || kernel.shape[rank] != inputs / groups) {
    fail("the kernel ", kernel, " does not suit the input ", x, ".\n  Channels come last: it must ",
         "be [", spatial_names(rank), inputs / groups, ", outputs].");
  }
  if (kernel.shape.back() % groups != 0) {
    fail("the ", kernel.shape.back(), " outputs of the kernel ", kernel, " do not split into ",
         groups, " groups.");
  }
}

/// The last axis as two: `groups` runs of channels.
Array grouped(const Array& x, std::int64_t groups) {
  Shape shape = ir::inserted(x.shape(), x.rank() - 1, groups);
  shape.back() /= groups;
  return ir::reshape(x, shape);
}

Array convolve(int rank, const Operand& x, const Operand& kernel, const ConvOptions& options) {
  const DType dtype = ir::common_dtype({x, kernel});
  ir::require(dtype, ir::kNumberKinds);
  const Array signal = ir::cast(x, dtype);
  const Array weights = ir::cast(kernel, dtype);
  check_kernel(signal.type(), weights.type(), rank, options.groups);
  const Sweeps sweeps =
      plan_sweeps(signal.type(), rank, ir::sublist(weights.shape(), 0, rank), options);
  const Array read = windows(signal, sweeps, ir::constant(dtype, 0));

  const int last = read.rank() - 1;
  const auto taps_and = [&](int axis) { return ir::inserted(ir::range(0, rank), rank, axis); };
  if (options.groups == 1) return ir::dot(read, weights, {{}, {}, taps_and(last), taps_and(rank)});
  const Array by_group = ir::dot(grouped(read, options.groups), grouped(weights, options.groups),
                                 {{last}, {rank + 1}, taps_and(last + 1), taps_and(rank)});
  Shape shape = ir::sublist(by_group.shape(), 1);
  shape.back() *= options.groups;
  return ir::reshape(ir::move_axis(by_group, 0, by_group.rank() - 2), shape);
}

/// The input that convolves to something like `y`.
Shape shape_before(const Type& y, const Type& kernel, int rank, const ConvOptions& options,
                   const PerAxis& extra) {
  const int first = first_spatial_axis(y, rank);
  if (kernel.rank() != rank + 2 || kernel.shape.back() != y.shape.back()) {
    fail("the kernel ", kernel, " does not suit the input ", y, ".\n  It must be [",
         spatial_names(rank), "outputs / groups, ", y.shape.back(), "].");
  }
  const Shape taps = positive_lengths(ir::sublist(kernel.shape, 0, rank), rank, "window");
  const Shape strides = positive_lengths(options.stride.list, rank, "stride");
  const Shape dilations = positive_lengths(options.dilation.list, rank, "dilation");
  const auto sides = for_each_axis(options.padding.sides, rank, "padding");
  const Shape extras = for_each_axis(extra.list, rank, "extra");
  Shape shape = y.shape;
  shape.back() = kernel.shape[rank] * std::clamp<std::int64_t>(options.groups, 1, kMaxLength);
  for (int i = 0; i < rank; ++i) {
    if (extras[i] < 0 || extras[i] >= (options.padding.is_same ? 1 : strides[i])) {
      fail("the extra ", extras,
           " must be from 0 to below the stride, and 0 with Padding::same().");
    }
    std::int64_t& length = shape[first + i];
    const std::int64_t reach = (length - 1) * strides[i] + Sweep{taps[i], 1, dilations[i]}.span();
    length = options.padding.is_same ? length * strides[i]
                                     : reach - sides[i].first - sides[i].second + extras[i];
    if (length < 1 || y.shape[first + i] < 1)
      fail("no signal convolves to ", y, " with that padding.");
  }
  return shape;
}

Array convolve_transposed(int rank, const Operand& y, const Operand& kernel,
                          const ConvOptions& options, const PerAxis& extra) {
  const DType dtype = ir::at_least_float(ir::common_dtype({y, kernel}));
  const ir::Arrays given = {conj(ir::cast(kernel, dtype)), ir::cast(y, dtype)};
  const Type x{dtype, shape_before(given[1].type(), given[0].type(), rank, options, extra)};
  const ir::GraphPtr forward = ir::build_graph({given[0].type(), x}, [&](const ir::Arrays& in) {
    return ir::Arrays{convolve(rank, in[1], in[0], options)};
  });
  const auto backward =
      transforms::transpose(forward, {false, true}, transforms::Widths(2), {dtype});
  const ir::Arrays out =
      transforms::spread(ir::inline_graph(*backward.graph, given), backward.nonzero);
  return transforms::rounded({out[1]}, {x})[0];
}

Sweeps plan_pooling(const Type& x, int rank, const PerAxis& window, const PoolOptions& options) {
  const PerAxis& stride = options.stride.list.empty() ? window : options.stride;
  Sweeps sweeps = plan_sweeps(x, rank, window.list, {.stride = stride, .padding = options.padding});
  for (const Sweep& sweep : sweeps) {
    if (std::max(sweep.before, sweep.after) >= sweep.taps) {
      fail("a window of ", sweep.taps, " could lie wholly in the padding ",
           Shape{sweep.before, sweep.after}, ".\n  Pad by less than the window.");
    }
  }
  return sweeps;
}

Array max_pool(int rank, const Array& x, const PerAxis& window, const PoolOptions& options) {
  ir::require(x.dtype(), ir::kOrderedKinds);
  const Sweeps sweeps = plan_pooling(x.type(), rank, window, options);
  const Array read = windows(x, sweeps, ir::constant(ir::lowest(x.dtype())));
  return ir::reduce(ScalarOp::kMax, read, ir::range(0, rank));
}

Array avg_pool(int rank, const Array& x, const PerAxis& window, const PoolOptions& options) {
  const Sweeps sweeps = plan_pooling(x.type(), rank, window, options);
  return mean(windows(x, sweeps, ir::constant(x.dtype(), 0)), ir::range(0, rank));
}

}  // namespace

Array conv1d(const Operand& x, const Operand& kernel, const ConvOptions& options) {
  const OpScope scope("conv1d", x.where());
  return convolve(1, x, kernel, options);
}

Array conv2d(const Operand& x, const Operand& kernel, const ConvOptions& options) {
  const OpScope scope("conv2d", x.where());
  return convolve(2, x, kernel, options);
}

Array conv3d(const Operand& x, const Operand& kernel, const ConvOptions& options) {
  const OpScope scope("conv3d", x.where());
  return convolve(3, x, kernel, options);
}

Array conv_transpose1d(const Operand& x, const Operand& kernel, const ConvOptions& options,
                       const PerAxis& extra) {
  const OpScope scope("conv_transpose1d", x.where());
  return convolve_transposed(1, x, kernel, options, extra);
}

Array conv_transpose2d(const Operand& x, const Operand& kernel, const ConvOptions& options,
                       const PerAxis& extra) {
  const OpScope scope("conv_transpose2d", x.where());
  return convolve_transposed(2, x, kernel, options, extra);
}

Array conv_transpose3d(const Operand& x, const Operand& kernel, const ConvOptions& options,
                       const PerAxis& extra) {
  const OpScope scope("conv_transpose3d", x.where());
  return convolve_transposed(3, x, kernel, options, extra);
}

Array max_pool1d(const Operand& x, const PerAxis& window, const PoolOptions& options) {
  const OpScope scope("max_pool1d", x.where());
  return max_pool(1, x.array(), window, options);
}

Array max_pool2d(const Operand& x, const PerAxis& window, const PoolOptions& options) {
  const OpScope scope("max_pool2d", x.where());
  return max_pool(2, x.array(), window, options);
}

Array avg_pool1d(const Operand& x, const PerAxis& window, const PoolOptions& options) {
  return ir::rounded_once("avg_pool1d", x, ir::at_least_float,
                          [&](const Array& v) { return avg_pool(1, v, window, options); });
}

Array avg_pool2d(const Operand& x, const PerAxis& window, const PoolOptions& options) {
  return ir::rounded_once("avg_pool2d", x, ir::at_least_float,
                          [&](const Array& v) { return avg_pool(2, v, window, options); });
}

}  // namespace weft
