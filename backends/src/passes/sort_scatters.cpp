// Scatters whose windows may collide.
//
// Atomic additions would make a GPU's result depend on timing, and adding in the operand's own
// dtype would stall. So the windows can be sorted, stably, by where they go. Those that collide are
// then neighbours: the last of them wins, or takes their sum, and the others are dropped.
#include "ir/src/ops/ops.h"

#include "backends/src/passes/chunks.h"
#include "backends/src/passes/expand.h"
#include "backends/src/passes/rows.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/trace/accumulation.h"
#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

/// Sorting a window's place takes about as long as converting this many elements there and back.
constexpr std::int64_t kElementsPerSortedWindow = 32;

/// A scatter whose windows are one element long on every indexed axis, and so collide wholly or not
/// at all. They are listed along the axis after the batch axes.
struct Rows {
  Array places;  // row-major over the indexed axes; one past the end for a window that is dropped
  Array values;
};

Rows as_rows(const ir::IndexAttrs& attrs, const Shape& operand, const Array& windows,
             const Arrays& indices) {
  const int index_rank = indices[0].rank();
  const AxisList window_axes = ir::other_axes(ir::count(operand), attrs.operand_batch);
  const AxisList inside =
      ir::each(attrs.axes, [&](int axis) { return index_rank + ir::position(window_axes, axis); });
  const Shape spread = ir::join(indices[0].shape(), ir::pick(windows.shape(), inside));

  Array places = ir::filled({i64, spread}, 0);
  Array fits = ir::filled({boolean, spread}, true);
  for (int k = 0; k < ir::count(indices); ++k) {
    const int axis = attrs.axes[k];
    const Array wanted =
        ir::broadcast(ir::convert(indices[k], i64), spread, ir::range(0, index_rank));
    const Array start = minimum(maximum(wanted, 0), operand[axis] - attrs.sizes[axis]);
    places = places * operand[axis] + start + ir::iota(i64, spread, index_rank + k);
    fits = fits & (start == wanted);
  }
  const std::int64_t end = product(ir::pick(operand, attrs.axes));
  if (attrs.drop) places = where(fits, places, end);
  if (end <= INT32_MAX) places = ir::convert(places, i32);

  const AxisList positions =
      ir::join(attrs.index_batch, ir::other_axes(index_rank, attrs.index_batch));
  const AxisList whole = ir::other_axes(windows.rank(), ir::join(positions, inside));
  Shape listed = ir::pick(spread, attrs.index_batch);
  listed.push_back(product(spread) / product(listed));
  return {ir::reshape(
              ir::transpose(places, ir::join(positions, ir::range(index_rank, ir::count(spread)))),
              listed),
          ir::reshape(ir::transpose(windows, ir::join(positions, inside, whole)),
                      ir::join(listed, ir::pick(windows.shape(), whole)))};
}

/// Running sums along the last axis of `places`, that start again wherever the place changes.
Array sums_by_place(const Rows& sorted) {
  const int axis = sorted.places.rank() - 1;
  const Arrays xs = {
      ir::move_axis(sorted.places, axis, 0),
      ir::move_axis(ir::accumulable(sorted.values, sorted.places.shape(axis)), axis, 0)};
  const Types element = ir::each(ir::types_of(xs), ir::unstacked);
  const GraphPtr combine = ir::build_graph(ir::join(element, element), [&](const Arrays& in) {
    const Array same = ir::broadcast(in[0] == in[2], in[1].shape(), ir::range(0, axis));
    return Arrays{in[2], where(same, in[1] + in[3], in[3])};
  });
  const Array sums = ir::bind({Op::kAssociativeScan, ir::AssociativeScanAttrs{}, {combine}}, xs)[1];
  return ir::move_axis(sums, 0, axis);
}

Array sorted_scatter(ir::IndexAttrs attrs, const Array& operand, const Array& windows,
                     const Arrays& indices) {
  Rows rows = as_rows(attrs, operand.shape(), windows, indices);
  const int axis = rows.places.rank() - 1;
  const Shape listed = rows.places.shape();
  const Array order = ir::bind_one({Op::kArgsort, ir::AxisAttrs{axis}}, {rows.places});
  rows = {take_in_rows(rows.places, order), take_in_rows(rows.values, order)};
  if (attrs.add) rows.values = sums_by_place(rows);

  const Array next = ir::iota(i32, listed, axis) + 1;
  const Array is_last = (next == listed[axis]) | (take_in_rows(rows.places, next) != rows.places);
  Arrays coordinates(indices.size());
  Array place = rows.places;
  for (int k = ir::count(indices) - 1; k >= 0; --k) {
    const std::int64_t length = operand.shape()[attrs.axes[k]];
    coordinates[k] = k > 0 ? remainder(place, length) : where(is_last, place, -1);
    place = floor_divide(place, length);
    attrs.sizes[attrs.axes[k]] = 1;
  }
  attrs.index_batch = ir::range(0, axis);
  attrs.drop = attrs.unique = true;
  const Shape window = ir::pick(attrs.sizes, ir::other_axes(operand.rank(), attrs.operand_batch));
  Array values = ir::reshape(rows.values, ir::join(listed, window));
  if (values.dtype() != operand.dtype()) {
    values = ir::convert(values + ir::gather(operand, coordinates, attrs), operand.dtype());
    attrs.add = false;
  }
  return ir::scatter(operand, values, coordinates, attrs);
}

}  // namespace

GraphPtr widen_scatters(const GraphPtr& graph) {
  return replace_op(graph, Op::kScatter, [](const Primitive& scatter, Arrays in) {
    const auto& attrs = scatter.as<ir::IndexAttrs>();
    const DType dtype = in[0].dtype();
    const std::int64_t rivals = attrs.rivals(in[2].shape());
    if (!attrs.add || attrs.unique || rivals <= 1 || in[1].size() == 0 ||
        ir::accumulator(dtype, rivals) == dtype) {
      return ir::bind(scatter, in);
    }
    // Converting an operand much larger than the windows would make a loop over it quadratic.
    if (in[0].size() > in[1].size() + kElementsPerSortedWindow * in[2].size() &&
        rivals <= INT32_MAX && can_chunk(ir::types_of(in))) {
      return Arrays{sorted_scatter(attrs, in[0], in[1], ir::sublist(in, 2))};
    }
    for (const int k : {0, 1}) in[k] = ir::accumulable(in[k], rivals);
    return Arrays{ir::convert(ir::bind_one(scatter, in), dtype)};
  });
}

Mask serial_axes(const ir::IndexAttrs& attrs, const Shape& windows, bool has_threads) {
  Mask serial(windows.size());
  if (attrs.unique && has_threads) return serial;
  const AxisList window_axes = ir::other_axes(ir::count(attrs.sizes), attrs.operand_batch);
  const int index_rank = ir::count(windows) - ir::count(window_axes);
  for (const int axis : ir::other_axes(index_rank, attrs.index_batch)) {
    serial[axis] = windows[axis] > 1;
  }
  if (!has_threads || !ir::contains(serial, true)) return serial;
  for (const int axis : attrs.axes) {
    serial[index_rank + ir::position(window_axes, axis)] = attrs.sizes[axis] > 1;
  }
  return serial;
}

GraphPtr sort_scatters(const GraphPtr& graph, const SerialLimits& limits) {
  return replace_op(graph, Op::kScatter, [&](const Primitive& scatter, const Arrays& in) {
    const auto& attrs = scatter.as<ir::IndexAttrs>();
    const std::int64_t in_order =
        product(ir::filter(in[1].shape(), serial_axes(attrs, in[1].shape(), true)));
    if (in[1].size() == 0 || in_order <= limits.windows || in_order > INT32_MAX ||
        in[1].size() / in_order >= limits.many_threads || !can_chunk(ir::types_of(in))) {
      return ir::bind(scatter, in);
    }
    return Arrays{sorted_scatter(attrs, in[0], in[1], ir::sublist(in, 2))};
  });
}

}  // namespace weft::backends
