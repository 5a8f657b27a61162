// How two traces of one piece of source differ, in the user's terms.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/graph.h"

namespace weft::runtime {

/// A parameter that stands for a captured array, by the line that first uses it.
std::string describe_capture(const ir::Graph& graph, ir::Var param);

/// A clause for the first difference. The last parameters of `now` are the arguments that `paths`
/// names, and the others are captures. Custom primitives are taken to be the same if
/// their names are, so graphs with two fingerprints may still have no difference.
std::optional<std::string> first_difference(const ir::Graph& before, const ir::Graph& now,
                                            const std::vector<std::string>& paths);

}  // namespace weft::runtime
