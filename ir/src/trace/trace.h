// Tracing: running C++ code over Arrays so that it records a Graph.
//
// Each thread has a stack of traces. While it is not empty, every op is recorded in the innermost
// one, whatever its operands. A value from outside that trace, traced or concrete, is captured: it
// becomes an extra leading parameter. Passes build their output the same way, by tracing their
// rules, so a rule is ordinary array code.
#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "ir/src/array/open_trace.h"
#include "ir/src/array/value.h"
#include "ir/src/core/graph.h"

namespace weft {
class Function;
}  // namespace weft

namespace weft::ir {

using ArrayFn = absl::FunctionRef<Arrays(const Arrays&)>;

/// A graph, and the values to pass for its leading parameters.
struct Traced {
  GraphPtr graph;
  Arrays captures;

  static const Traced& of(const Function& function);
  static Function wrap(Traced traced);
};

/// Traces `f` on arguments of the given types.
Traced trace(const Types& params, ArrayFn f);

/// As `trace`, for a transform that will apply the graph to these very `values` and no others. `f`
/// may then read what it computes, if all the traces around it allow that.
Traced trace_readable(const Arrays& values, ArrayFn f);

/// Whether every open trace is readable, so that any live array has a value. True with none open.
bool values_are_known();

/// A concrete array with the value of `array`. Throws for a traced one unless `values_are_known`.
Array concrete_value(const Array& array);

/// Traces an `f` that captures nothing.
GraphPtr build_graph(const Types& params, ArrayFn f);

/// Rewrites the graphs so that each takes all their captures, and returns those.
Arrays share_captures(std::vector<Traced>& functions);

/// Applies a primitive: records it in the current trace, or with none, runs it.
Arrays bind(Primitive primitive, const Arrays& inputs);

/// Applies each equation of `graph` in turn, keeping their source locations.
Arrays inline_graph(const Graph& graph, const Arrays& arguments);

/// The frame of most passes: as `inline_graph`, with `rule` in place of `bind`.
Arrays rewrite(const Graph& graph, const Arrays& arguments,
               absl::FunctionRef<Arrays(const Equation&, const Arrays&)> rule);

}  // namespace weft::ir
