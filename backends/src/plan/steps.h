// Walking a plan without caring what kind each step is.
#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "backends/src/plan/plan.h"

namespace weft::backends {

/// The blocks directly inside a step.
std::vector<const Block*> blocks_of(const Step& step);
std::vector<Block*> blocks_of(Step& step);

/// The memory that the step itself uses, its blocks aside.
std::vector<Address> addresses_of(const Step& step);

/// How many of its blocks' runs may be under way at once.
int workers_of(const Step& step);

/// Visits the steps at every depth, each before those inside it.
void for_each_step(const Block& block, absl::FunctionRef<void(const Step&)> visit);

}  // namespace weft::backends
