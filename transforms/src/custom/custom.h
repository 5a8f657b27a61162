// What differentiation needs of a kCustom; see Note [Custom rules].
#pragma once

#include "transforms/src/batch/lanes.h"

namespace weft::transforms {

/// Records `custom.bodies[rule]` in the current trace, with `custom` in place of each kSelf that
/// means it. Those calls have no effects, however many the rule makes.
ir::Arrays inline_rule(const ir::Primitive& custom, int rule, const ir::Arrays& consts,
                       const ir::Arrays& arguments);

/// Whether `custom.bodies[rule]` holds a kSelf that means `custom`.
bool calls_itself(const ir::Primitive& custom, int rule);

/// Records the kTranspose of `args` whose transpose is `pullback`.
ir::Arrays bind_transposed(const ir::Traced& pullback, const ir::Arrays& args);

/// Records a kBatched of `example`, and returns its outputs. A mask becomes an extra first input.
ir::Arrays bind_batched(const Batch& batch, const ir::GraphPtr& example, const LanesList& in);

/// The arguments of `bind_batched` that made a kBatched with these inputs.
struct BatchedCall {
  Batch batch;
  LanesList in;

  BatchedCall(const ir::CustomAttrs& attrs, const ir::Arrays& inputs);
};

}  // namespace weft::transforms
