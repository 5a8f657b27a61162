// Sets of places in the user's source.
#pragma once

#include <weft/error.h>

#include <string>
#include <vector>

#include "backends/src/plan/plan.h"

namespace weft::backends {

/// In order of file and line, without repeats or unknown places.
std::vector<Location> distinct_lines(std::vector<Location> lines);

/// Those of the ops that a step computes, or else that of the op that caused it.
std::vector<Location> lines_of(const Step& step);

/// Distinct lines as "layers.cpp:7-9,14 model.cpp:30", without their directories.
std::string lines_text(const std::vector<Location>& lines);

}  // namespace weft::backends
