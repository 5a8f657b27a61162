// A plan for people to read.
#pragma once

#include <string>
#include <vector>

#include "backends/src/plan/plan.h"

namespace weft::backends {

/// A step without the blocks in it: "kernel3", "loop of 100 trips".
std::string name_of(const Step& step);

/// The plan must be annotated.
std::string plan_text(const Plan& plan);
/// The same, given for each kernel how it is shared among threads, or "".
std::string plan_text(const Plan& plan, const std::vector<std::string>& sharing);

}  // namespace weft::backends
