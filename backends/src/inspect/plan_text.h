// A plan for people to read.
#pragma once

#include <string>

#include "backends/src/lower/plan.h"

namespace weft::backends {

/// A step without the blocks in it: "kernel3", "loop of 100 trips".
std::string name_of(const Step& step);

/// The plan must be annotated.
std::string plan_text(const Plan& plan);

}  // namespace weft::backends
