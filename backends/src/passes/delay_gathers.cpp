// A gather may repeat its operand many times over, as when the nodes of a graph send messages along
// its edges. Elementwise work on the result is then done on the operand, once, and gathered.
#include <algorithm>
#include <optional>

#include "backends/src/passes/passes.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/analysis/holds.h"
#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

/// A value that is some gather's windows of `source`, reshaped.
struct Gathered {
  const Equation* gather = nullptr;
  Arrays indices;
  Array source;
};

class Delayer {
 public:
  explicit Delayer(const Graph& graph)
      : graph_(graph), gathered_(graph.types.size()), scalars_(graph.types.size()) {}

  Arrays apply(const Equation& e, const Arrays& in) {
    // Widening first would only make more to gather.
    if (e.op == Op::kMap && graph_.types[e.outputs[0]].bytes() <= in.back().type().bytes()) {
      if (const std::optional<Gathered> mapped = map_first(e)) {
        gathered_[e.outputs[0]] = *mapped;
        const Array windows =
            ir::gather(mapped->source, mapped->indices, mapped->gather->as<ir::IndexAttrs>());
        return {ir::reshape(windows, graph_.types[e.outputs[0]].shape)};
      }
    }
    if (e.op == Op::kBroadcast && in[0].rank() == 0) scalars_[e.outputs[0]] = in[0];
    if (e.op == Op::kReshape) gathered_[e.outputs[0]] = gathered_[e.inputs[0]];
    if (e.op == Op::kGather && !e.as<ir::IndexAttrs>().drop && in[0].size() > 0 &&
        graph_.types[e.outputs[0]].size() / ir::kClearGain >= in[0].size()) {
      gathered_[e.outputs[0]] = {&e, ir::sublist(in, 1), in[0]};
    }
    return ir::bind(with_bodies(e, delay_gathers), in);
  }

 private:
  /// If every operand is a scalar, or comes from one gather.
  std::optional<Gathered> map_first(const Equation& map) const {
    const auto is_scalar = [&](Var v) { return ir::has_value(scalars_[v]); };
    const auto first = std::ranges::find_if_not(map.inputs, is_scalar);
    if (first == map.inputs.end() || gathered_[*first].gather == nullptr) return std::nullopt;
    Gathered mapped = gathered_[*first];
    const auto fits = [&](Var v) { return is_scalar(v) || gathered_[v].gather == mapped.gather; };
    if (!std::ranges::all_of(map.inputs, fits)) return std::nullopt;
    mapped.source =
        ir::bind_one(map, ir::each(map.inputs, [&](Var v) {
                       return is_scalar(v) ? ir::broadcast(scalars_[v], mapped.source.shape(), {})
                                           : gathered_[v].source;
                     }));
    return mapped;
  }

  const Graph& graph_;
  std::vector<Gathered> gathered_;
  Arrays scalars_;  // what each value repeats
};

}  // namespace

GraphPtr delay_gathers(const GraphPtr& graph) {
  if (!ir::holds(*graph, Op::kGather)) return graph;
  return ir::build_graph(graph->param_types(), [&](const Arrays& arguments) {
    Delayer delayer(*graph);
    return ir::rewrite(*graph, arguments,
                       [&](const Equation& e, const Arrays& in) { return delayer.apply(e, in); });
  });
}

}  // namespace weft::backends
