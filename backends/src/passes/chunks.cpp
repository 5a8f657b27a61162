#include "backends/src/passes/chunks.h"

#include <algorithm>

#include "ir/src/core/limits.h"
#include "ir/src/trace/build.h"
#include "transforms/src/batch/batch.h"

namespace weft::backends {

std::int64_t even_chunk(std::int64_t total, std::int64_t preferred) {
  for (std::int64_t length = preferred; 2 * length > preferred; --length) {
    if (total % length == 0) return length;
  }
  return preferred;
}

bool can_chunk(const std::vector<Type>& types) {
  return std::all_of(types.begin(), types.end(),
                     [](const Type& type) { return type.rank() + 2 <= ir::kMaxRank; });
}

Array split_chunks(const Array& x, int axis, std::int64_t chunks, std::int64_t length) {
  Shape shape = ir::inserted(x.shape(), axis, chunks);
  shape[axis + 1] = length;
  return ir::move_axis(ir::reshape(ir::slice_axis(x, axis, 0, chunks * length), shape), axis, 0);
}

Array join_chunks(const Array& x, int axis) {
  Shape shape = ir::erased(x.shape(), 0);
  shape[axis] *= x.shape()[0];
  return ir::reshape(ir::move_axis(x, 0, axis), shape);
}

Array is_first(std::int64_t length) {
  const Array positions = ir::iota(length > INT32_MAX ? i64 : i32, length);
  return ir::map(ir::ScalarOp::kEqual, {positions, ir::filled(positions.type(), 0)});
}

std::vector<Array> with_batch_first(std::vector<Array> results, const std::vector<int>& axes,
                                    std::int64_t size) {
  for (int i = 0; i < ir::count(results); ++i) {
    results[i] = axes[i] == transforms::kShared ? ir::broadcast_axis(results[i], 0, size)
                                                : ir::move_axis(results[i], axes[i], 0);
  }
  return results;
}

}  // namespace weft::backends
