// Rewriting a graph at every depth.
#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <vector>

#include "backends/src/machine/vocabulary.h"

namespace weft::backends {

/// The primitive with `pass` applied to each of its bodies. That of a composite is never run.
Primitive with_bodies(Primitive primitive, absl::FunctionRef<GraphPtr(const GraphPtr&)> pass);

using Rule = absl::FunctionRef<Arrays(const Primitive&, const Arrays&)>;
using Choice = absl::FunctionRef<bool(const Graph& around, const Equation&)>;

/// The graph with `rule` in place of each equation that `is_chosen`, at every depth. It is the same
/// graph if it has none. The choice is made before an equation's own bodies are rewritten.
GraphPtr replace_if(const GraphPtr& graph, Choice is_chosen, Rule rule);
GraphPtr replace_op(const GraphPtr& graph, Op op, Rule rule);

using Definitions = std::vector<const Equation*>;
/// Makes an equation's one result anew, from the values of those Vars that have been read so far.
using Remake = std::function<Array(const Arrays& values)>;
using Pattern = absl::FunctionRef<Remake(const Graph&, const Definitions&, const Equation&)>;

/// As `replace_if`, for a pattern of several equations. It gives nothing where it does not match.
GraphPtr replace_matches(const GraphPtr& graph, Pattern match);

bool has_bodies(const Graph& graph);

bool is_zero(const Definitions& definitions, Var v);

/// Whether it converts f32 to f64, which a sum may as well do after adding as before.
bool widens(const Graph& graph, const Equation& equation);

}  // namespace weft::backends
