// Having a scan or a while loop carry other values than it did.
#pragma once

#include <absl/functional/function_ref.h>

#include "backends/src/machine/vocabulary.h"

namespace weft::backends {

int consts_of(const Primitive& loop);

struct MoreCarries {
  Types types;   // of the new ones, which begin as zeros
  Vars sources;  // for each, a value of the step
  Mask frozen;   // for each result of the step, whether it is a carry that now stays as it began
};

/// Binds the loop with the new carries before its own, and so among its results.
Arrays bind_carrying(Primitive loop, const Arrays& in, const MoreCarries& more,
                     absl::FunctionRef<Array(const Array& carry, const Array& source)> update);

}  // namespace weft::backends
