// Running an Executable on Arrays, and handing donated memory on to its results.
#pragma once

#include "backends/src/machine/executable.h"
#include "ir/src/array/value.h"
#include "ir/src/core/graph.h"

namespace weft::runtime {

/// Gives each donated parameter, in order, the first result of its type that has none yet.
backends::Aliases pair_donations(const ir::Graph& graph, const ir::Mask& donated);

/// Runs a program whose parameters are `captures` and then `arguments`, wherever those are.
///
/// `arguments` must be copies of the user's handles. An aliased one that has no third owner gives
/// up its memory to the result, if that is its own and on the right device. Any other is copied
/// into the result first, and stays usable.
/// `outputs` is the list in which to return the results, for a caller with memory to reuse. An
/// array that is already in it is written as that result, which must not be aliased.
ir::Arrays launch(const backends::Executable& executable, const ir::Arrays& captures,
                  const ir::Arrays& arguments, const ir::Types& results,
                  const backends::Aliases& aliases, ir::Arrays outputs = {});

}  // namespace weft::runtime
