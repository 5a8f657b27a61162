// Short runs are sorted by counting, for each element, those that go before it. On a GPU, runs are
// then merged in pairs: each position of the result finds its element by a binary search along the
// diagonal of the two runs. No thread waits for another within a pass, and ties keep their order.
#include <bit>

#include "ir/src/ops/ops.h"

#include "backends/src/passes/chunks.h"
#include "backends/src/passes/expand.h"
#include "backends/src/passes/rows.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

/// The positions along the last axis, in order of their keys.
Array sort_by_counting(const Array& keys) {
  const int last = keys.rank() - 1;
  const std::int64_t length = keys.shape()[last];
  const Array own = ir::broadcast_axis(keys, last + 1, length);
  const Array other = ir::broadcast_axis(keys, last, length);
  const Array comes_first = ir::iota(i32, own.shape(), last + 1) < ir::iota(i32, own.shape(), last);
  const Array goes_before = (other < own) | ((other == own) & comes_first);
  const Array rank = ir::reduce(ScalarOp::kAdd, ir::convert(goes_before, i32), {last + 1});
  return permute_rows(ir::iota(i32, keys.shape(), last), rank);
}

/// Where each element of the result comes from, when sorted runs of `width` are merged in pairs.
Array merge_sources(const Array& keys, const Array& width, int search_steps) {
  const Array position = ir::iota(width.dtype(), keys.shape(), keys.rank() - 1);
  const Array left = position & -(width + width);
  const Array middle = minimum(left + width, keys.shape().back());
  const Array end = minimum(middle + width, keys.shape().back());
  // If the left run gives its elements before `i`, the right one gives those before `sum - i`.
  const Array sum = position + middle;
  const Array highest = minimum(position, middle);
  const auto search = [&](const Arrays& in) {
    const Array i = in[0] + in[1];
    const Array is_taken = take_in_rows(keys, i - 1) <= take_in_rows(keys, sum - i);
    return Arrays{where((i <= highest) & is_taken, i, in[0])};
  };
  const Array steps = ir::constant(width.dtype(), 1) << ir::iota(width.dtype(), search_steps);
  const Array i = ir::scan(search_steps, {maximum(left, sum - end)}, {steps}, search, true)[0];
  const Array j = sum - i;
  return where((i < middle) & ((j >= end) | (take_in_rows(keys, i) <= take_in_rows(keys, j))), i,
               j);
}

Array merge_sort(Array keys, std::int64_t run) {
  const int last = keys.rank() - 1;
  const std::int64_t length = keys.shape()[last];
  const std::int64_t runs = ceil_div(length, run);
  const Shape rows = ir::erased(keys.shape(), last);
  if (runs * run > length) {
    const Array most = ir::constant(ir::highest(keys.dtype()));
    keys = ir::concat({keys, ir::broadcast(most, ir::join(rows, Shape{runs * run - length}), {})},
                      last);
  }
  const Array in_runs = sort_by_counting(ir::reshape(keys, ir::join(rows, Shape{runs, run})));
  const Array first =
      ir::reshape(in_runs + ir::iota(i32, in_runs.shape(), last) * run, keys.shape());

  const auto passes = static_cast<int>(std::bit_width<std::uint64_t>(runs - 1));
  const auto search_steps = static_cast<int>(std::bit_width<std::uint64_t>(run << (passes - 1)));
  const auto merge = [&](const Arrays& in) {
    const Array sources = merge_sources(in[0], in[2], search_steps);
    return Arrays{take_in_rows(in[0], sources), take_in_rows(in[1], sources)};
  };
  const DType dtype = length < INT32_MAX / 4 ? i32 : i64;
  const Array widths = ir::constant(dtype, run) << ir::iota(dtype, passes);
  const Array order = ir::scan(passes, {take_in_rows(keys, first), first}, {widths}, merge)[1];
  return ir::slice_axis(order, last, 0, length);
}

/// One row, by one byte of its keys after another.
Array radix_sort_row(const Array& keys) {
  constexpr std::int64_t kDigits = 256;
  const std::int64_t length = keys.size();
  const DType dtype = ir::byte_width(keys.dtype()) == 4 ? u32 : u64;
  const Array ordered = ir::bitcast(keys ^ ir::constant(ir::lowest(keys.dtype())), dtype);
  const auto place = [](const Arrays& in) {
    const ir::IndexAttrs one{{0}, {1}};
    const Array next = ir::gather(in[0], {in[1]}, one);
    return Arrays{ir::scatter(in[0], next + 1, {in[1]}, one), ir::reshape(next, {})};
  };
  const auto pass = [&](const Arrays& in) {
    const Array digits = ir::convert((in[0] >> in[2]) & (kDigits - 1), i32);
    const Array counts =
        ir::scatter(ir::filled({i32, {kDigits}}, 0), ir::filled({i32, {length, 1}}, 1), {digits},
                    {.axes = {0}, .sizes = {1}, .add = true});
    const Array places = ir::scan(length, {cumsum(counts) - counts}, {digits}, place)[1];
    return Arrays{permute_rows(in[0], places), permute_rows(in[1], places)};
  };
  const int passes = ir::byte_width(dtype);
  return ir::scan(passes, {ordered, ir::iota(i32, length)}, {ir::iota(dtype, passes) * 8}, pass)[1];
}

Array radix_sort(const Array& keys) {
  const std::int64_t length = keys.shape().back(), rows = keys.size() / length;
  return ir::scan(rows, {}, {ir::reshape(keys, {rows, length})},
                  [](const Arrays& in) { return Arrays{radix_sort_row(in[0])}; })[0];
}

GraphPtr replace_sorts(const GraphPtr& graph, std::int64_t comparisons,
                       absl::FunctionRef<Array(const Array& keys)> sort_long_rows) {
  return replace_op(graph, Op::kArgsort, [&](const Primitive& sort, const Arrays& in) {
    const Shape& shape = in[0].shape();
    if (in[0].size() == 0) return Arrays{ir::filled({i32, shape}, 0)};
    const int axis = sort.as<ir::AxisAttrs>().axis;
    const Array moved = sort_keys(ir::move_axis(in[0], axis, in[0].rank() - 1));
    const Array keys = can_chunk({moved.type()})
                           ? moved
                           : ir::reshape(moved, {moved.size() / shape[axis], shape[axis]});
    const Array order = shape[axis] <= comparisons ? sort_by_counting(keys) : sort_long_rows(keys);
    return Arrays{ir::move_axis(ir::reshape(order, moved.shape()), in[0].rank() - 1, axis)};
  });
}

}  // namespace

GraphPtr expand_sorts(const GraphPtr& graph, const SerialLimits& limits) {
  return replace_sorts(shorten_sorts(graph, limits), limits.comparisons,
                       [&](const Array& keys) { return merge_sort(keys, limits.comparisons / 2); });
}

GraphPtr generate_sorts(const GraphPtr& graph) {
  // As many as take about the time of a radix sort's passes over its digits.
  constexpr SerialLimits kLimits{.comparisons = 128};
  return replace_sorts(shorten_sorts(graph, kLimits), kLimits.comparisons, radix_sort);
}

}  // namespace weft::backends
