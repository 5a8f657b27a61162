// Applying an equation again, with bodies that have been traced again and may have captured values.
#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "ir/src/trace/trace.h"

namespace weft::transforms {

/// Applies `p` with these bodies in place of its own. What they capture joins its consts.
ir::Arrays bind_with_bodies(ir::Primitive p, std::vector<ir::Traced> bodies, const ir::Arrays& in);

/// The same with `retrace` of each body, at the same types. A kBatched is batched anew from the
/// function for one example.
ir::Arrays rebind(const ir::Primitive& p, const ir::Arrays& in,
                  absl::FunctionRef<ir::Traced(const ir::GraphPtr&)> retrace);

bool is_batched(const ir::Primitive& p);

}  // namespace weft::transforms
