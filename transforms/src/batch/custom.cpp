// The batching rule for functions with their own derivatives.
#include "transforms/src/batch/rules.h"

namespace weft::transforms {

LanesList batch_custom(const Batch& batch, const ir::Primitive& call, const LanesList& in) {
  return inline_batched(batch, call.bodies.at(0), in);
}

}  // namespace weft::transforms
