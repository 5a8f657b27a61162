// The batching rule for a user's primitive: the user's own, with each batch axis put first.
#include "transforms/src/batch/rules.h"
#include "transforms/src/custom/user_primitive.h"

namespace weft::transforms {

using namespace ir;

LanesList batch_extension(const Batch& batch, const Primitive& call, const LanesList& in) {
  const Mask batched = each(in, [](const Lanes& x) { return x.batched(); });
  const Arrays inputs = each(
      in, [&](const Lanes& x) { return x.batched() ? batch.at(batch.zero_idle(x), 0) : x.array; });
  const Arrays outputs = UserPrimitive::of(call).batch(batch.size, inputs, batched);
  return with_axes(outputs, BatchAxes(outputs.size(), 0));
}

}  // namespace weft::transforms
