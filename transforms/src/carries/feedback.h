// What a property of some of a loop's inputs spreads to, as each step feeds the next.
#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "ir/src/core/graph.h"

namespace weft::transforms {

/// A loop's body, whose first results are parameters of the next step.
struct Feedback {
  ir::GraphPtr body;
  int num_carry = 0;
  std::vector<int> firsts;  // result i becomes parameter first + i, for each of these
};

using PassesOn = absl::FunctionRef<bool(const ir::Equation&)>;

/// Flags each parameter that depends on a flagged one, in any number of steps, through equations
/// for which `passes_on` holds. It takes linear time, so a fixed point that starts from here need
/// not transform the body once for each link of a long chain of carries, such as a delay line.
ir::Mask reach(const Feedback& loop, const ir::Mask& params, PassesOn passes_on);

/// The fewest flagged parameters, starting from `params`, that a step keeps as they are.
/// `step` gives the flags of the body's results for those of its parameters.
ir::Mask settle(const Feedback& loop, ir::Mask params, PassesOn passes_on,
                absl::FunctionRef<ir::Mask(const ir::Mask&)> step);

}  // namespace weft::transforms
