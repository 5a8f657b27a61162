// A batch that is too large to run at once, as a loop over chunks of it.
//
// The loop reads each chunk's examples from the whole arrays and writes its results into the whole
// outputs, which it carries. Both are in place, forwards and backwards, so the only other memory
// that it needs is one chunk's. Examples left over run after the loop as a smaller chunk; padding
// would compute on values that the user never gave.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>

#include "transforms/src/batch/lanes.h"

namespace weft::transforms {

/// The user's chunk size, or one that no batch exceeds. Throws unless it is positive.
std::int64_t checked_chunk_size(std::optional<std::int64_t> given);

/// The type in which the loop carries an output: a matrix whose rows are its axes from `axis` on.
/// Lowering would give an array with a short last axis another layout, and copy it after the loop.
Type carried(const Type& output, int axis);

struct Chunk {
  Array start;  // an i64 scalar
  std::int64_t size = 0;
  bool is_alone = true;  // in its loop, which simplify may then remove

  /// Its examples' positions in the batch, as i64[size].
  Array positions() const;
  /// Its part of a value that has the whole batch.
  Lanes read(const Lanes& whole) const;
  /// `whole`, which is a `carried` output with its batch at `axis`, with this chunk's part
  /// replaced.
  Array write(const Array& whole, int axis, const Lanes& part) const;
  /// Batches `example` over the chunk. Reverse mode saves nothing from inside it, and reads the
  /// examples again. `example` takes `in`, which have the whole batch, and then its position.
  LanesList run(const ir::GraphPtr& example, const LanesList& in) const;
};

/// Passes `outputs` through `step` for each chunk in turn.
ir::Arrays for_each_chunk(std::int64_t size, std::int64_t chunk_size, const ir::Arrays& outputs,
                          absl::FunctionRef<ir::Arrays(const Chunk&, const ir::Arrays&)> step);

}  // namespace weft::transforms
