#include <weft/jit.h>

#include <utility>

#include "ir/src/array/placement.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/ops/promotion.h"
#include "runtime/src/caches/compilation.h"
#include "runtime/src/jit/launch.h"

namespace weft {

std::pair<ir::Traced, backends::Aliases> runtime::Compilation::only_leaves() const {
  const ir::Graph& graph = *traced.graph;
  const ir::GraphPtr leaves = ir::build_graph(graph.param_types(), [&](const ir::Arrays& in) {
    return ir::sublist(ir::inline_graph(graph, in), 0, num_leaves);
  });
  return {{leaves, traced.captures},
          aliases.empty() ? aliases : ir::sublist(aliases, 0, num_leaves)};
}

Device Program::device() const { return compilation_->options.device; }

std::int64_t Program::scratch_bytes() const { return compilation_->executable->scratch_bytes(); }

std::vector<Type> Program::argument_types() const {
  const auto& [graph, captures] = compilation_->traced;
  return ir::sublist(graph->param_types(), captures.size());
}

std::vector<Type> Program::result_types() const {
  return ir::sublist(compilation_->traced.graph->result_types(), 0, compilation_->num_leaves);
}

std::vector<Array> Program::call(const detail::Leaves& leaves, Location where) const {
  const ir::OpScope scope("Program", where);
  const auto& [graph, captures] = compilation_->traced;
  const ir::Types wanted = argument_types();
  // An array keeps its one handle, or it could not be donated.
  const ir::Arrays adopted =
      ir::types_of(leaves) == wanted ? ir::Arrays() : ir::adopting(leaves, wanted);
  const ir::Arrays& given = adopted.empty() ? leaves : adopted;
  if (ir::types_of(given) != wanted) {
    ir::fail("compiled for ", wanted, ", but called with ", ir::types_of(given),
             ".\n  Call the jitted function, which compiles again for new types.");
  }
  ir::Arrays results =
      ir::is_tracing()
          ? ir::bind({ir::Op::kCall, {}, {graph}}, ir::join(captures, given))
          : ir::all_moved_to(device(),
                             runtime::launch(*compilation_->executable, captures, given,
                                             graph->result_types(), compilation_->aliases));
  results.resize(compilation_->num_leaves);
  return results;
}

}  // namespace weft
