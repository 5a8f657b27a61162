#include "backends/src/passes/chunks.h"

#include <algorithm>

#include "ir/src/core/limits.h"
#include "ir/src/trace/build.h"
#include "transforms/src/batch/batch.h"

namespace weft::backends {

bool can_chunk(const std::vector<Type>& types) {
  return std::all_of(types.begin(), types.end(),
                     [](const Type& type) { return type.rank() + 2 <= ir::kMaxRank; });
}

Array is_first(std::int64_t length) {
  const Array positions = ir::iota(length > INT32_MAX ? i64 : i32, length);
  return ir::map(ScalarOp::kEqual, {positions, ir::filled(positions.type(), 0)});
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
