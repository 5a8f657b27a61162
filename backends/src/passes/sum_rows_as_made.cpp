// The backward pass of a scan over layers stacks their gradients. Summed across the ranks after the
// loop, they would all travel with nothing left to overlap.
#include <algorithm>
#include <map>
#include <optional>

#include "backends/src/passes/passes.h"
#include "ir/src/core/origin.h"
#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

/// From a scan's output, through ops on it and on constants, to a sum across ranks.
struct Path {
  Var stacked = -1;
  std::vector<const Equation*> steps;
};

class Mover {
 public:
  Mover(const Graph& graph, std::int64_t min_row_bytes)
      : graph_(graph), made_by_(ir::definitions(graph)), uses_(ir::use_counts(graph)) {
    for (const Equation& equation : graph.equations) {
      if (equation.op != Op::kCollective ||
          equation.as<ir::CollectiveAttrs>().kind != ir::CollectiveAttrs::Kind::kSum)
        continue;
      const Type& type = graph.types[equation.outputs[0]];
      if (type.rank() == 0 || ir::unstacked(type).bytes() < min_row_bytes) continue;
      if (const std::optional<Path> path = path_to(equation))
        paths_[made_by_[path->stacked]].push_back(*path);
    }
  }

  Arrays apply(const Equation& equation, const Arrays& in) {
    if (const auto moved = sums_.find(&equation); moved != sums_.end()) return {moved->second};
    if (!paths_.contains(&equation)) return ir::bind(equation, in);
    const std::vector<Path>& paths = paths_.at(&equation);
    ir::Primitive scan = equation;
    scan.bodies[0] = ir::build_graph(equation.bodies[0]->param_types(), [&](const Arrays& own) {
      const Arrays out = ir::inline_graph(*equation.bodies[0], own);
      return ir::join(out, ir::each(paths, [&](const Path& path) {
                        return follow(path, out[ir::position(equation.outputs, path.stacked)]);
                      }));
    });
    Arrays out = ir::bind(scan, in);
    for (int i = 0; i < ir::count(paths); ++i)
      sums_[paths[i].steps.back()] = out[equation.outputs.size() + i];
    out.resize(equation.outputs.size());
    return out;
  }

 private:
  /// The one that is repeated in `v`, or null.
  const Equation* constant_in(Var v) const {
    const Equation* source = made_by_[v];
    if (source != nullptr && source->op == Op::kBroadcast) source = made_by_[source->inputs[0]];
    return source != nullptr && source->op == Op::kConstant ? source : nullptr;
  }

  std::optional<Path> path_to(const Equation& sum) const {
    for (Path path{.steps = {&sum}};;) {
      ir::Vars varying = path.steps[0]->inputs;
      std::erase_if(varying, [&](Var v) { return constant_in(v) != nullptr; });
      if (varying.size() != 1 || uses_[varying[0]] != 1 || made_by_[varying[0]] == nullptr)
        return std::nullopt;
      path.stacked = varying[0];
      const Equation& source = *made_by_[path.stacked];
      if (source.op == Op::kScan &&
          ir::position(source.outputs, path.stacked) >= source.as<ir::ScanAttrs>().num_carry)
        return path;
      if (source.op != Op::kMap) return std::nullopt;
      path.steps.insert(path.steps.begin(), &source);
    }
  }

  Array follow(const Path& path, Array row) const {
    for (const Equation* step : path.steps) {
      const ir::SiteOverride site(ir::site_of(*step));
      row = ir::bind_one(*step, ir::each(step->inputs, [&](Var v) {
        const Equation* constant = constant_in(v);
        return constant != nullptr ? ir::broadcast(ir::bind_one(*constant, {}), row.shape(), {})
                                   : row;
      }));
    }
    return row;
  }

  const Graph& graph_;
  std::vector<const Equation*> made_by_;
  std::vector<int> uses_;
  std::map<const Equation*, std::vector<Path>> paths_;  // by their scan
  std::map<const Equation*, Array> sums_;
};

}  // namespace

GraphPtr sum_rows_as_made(const GraphPtr& graph, std::int64_t min_row_bytes) {
  Mover mover(*graph, min_row_bytes);
  return ir::build_graph(graph->param_types(), [&](const Arrays& arguments) {
    return ir::rewrite(*graph, arguments, [&](const Equation& equation, const Arrays& in) {
      return mover.apply(equation, in);
    });
  });
}

}  // namespace weft::backends
