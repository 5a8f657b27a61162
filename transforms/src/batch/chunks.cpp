#include "transforms/src/batch/chunks.h"

#include <limits>

#include "ir/src/core/origin.h"
#include "ir/src/trace/chunks.h"
#include "transforms/src/batch/rules.h"

namespace weft::transforms {

using namespace ir;

std::int64_t checked_chunk_size(std::optional<std::int64_t> given) {
  if (given && *given < 1) {
    fail("chunk_size is ", *given, ".\n  Make it at least 1, or leave it out to run all at once.");
  }
  return given.value_or(std::numeric_limits<std::int64_t>::max());
}

Type carried(const Type& output, int axis) {
  if (axis == kShared) return output;
  const Type column{output.dtype, sublist(output.shape, 0, axis)};
  const Type row{output.dtype, sublist(output.shape, axis)};
  return {output.dtype, {column.size(), row.size()}};
}

Array Chunk::positions() const {
  return ir::map(ScalarOp::kAdd, {ir::iota(i64, size), broadcast_axis(start, 0, size)});
}

Lanes Chunk::read(const Lanes& whole) const {
  if (!whole.batched()) return whole;
  IndexAttrs window{.axes = {whole.axis}, .sizes = whole.array.shape(), .once = !is_alone};
  window.sizes[whole.axis] = size;
  return {ir::gather(whole.array, {start}, window), whole.axis};
}

Array Chunk::write(const Array& whole, int axis, const Lanes& part) const {
  if (axis == kShared) return part.array;
  const Array lanes = Batch{size}.at(part, axis);
  const Shape window = carried(lanes.type(), axis).shape;
  const Array column = ir::map(ScalarOp::kMul, {start, constant(i64, window[1] / size)});
  return ir::scatter(whole, ir::reshape(lanes, window), {column}, {.axes = {1}, .sizes = window});
}

LanesList Chunk::run(const GraphPtr& example, const LanesList& in) const {
  BatchAxes out_axes;
  const Traced body = ir::trace({}, [&](const Arrays& /*none*/) {
    LanesList arguments = each(in, [&](const Lanes& x) { return read(x); });
    arguments.push_back({positions(), 0});
    const LanesList out = inline_batched({size}, example, arguments);
    out_axes = axes_of(out);
    return arrays_of(out);
  });
  return with_axes(ir::bind({Op::kRemat, {}, {body.graph}}, body.captures), out_axes);
}

Arrays for_each_chunk(std::int64_t size, std::int64_t chunk_size, const Arrays& outputs,
                      absl::FunctionRef<Arrays(const Chunk&, const Arrays&)> step) {
  const auto loop = [&](const Arrays& so_far, std::int64_t first, std::int64_t chunks,
                        std::int64_t each_size) {
    const auto repeated = [&](std::int64_t n) { return filled({i64, {chunks}}, n); };
    const Array offsets = ir::map(ScalarOp::kMul, {ir::iota(i64, chunks), repeated(each_size)});
    const Array starts = ir::map(ScalarOp::kAdd, {offsets, repeated(first)});
    const OriginScope origin(Role::kChunks, each_size, first);
    return ir::scan(chunks, so_far, {starts}, [&](const Arrays& state) {
      return step({state.back(), each_size, chunks == 1}, sublist(state, 0, so_far.size()));
    });
  };
  const Chunks chunks{size, chunk_size};
  const Arrays done = loop(outputs, 0, chunks.count, chunk_size);
  // A loop of one step, because only a loop's origin numbers the lanes of what later passes put in
  // it, as when a derivative batches a custom rule.
  return chunks.rest() == 0 ? done : loop(done, chunks.rest_start(), 1, chunks.rest());
}

}  // namespace weft::transforms
