#include "ir/src/core/graph.h"

#include <algorithm>
#include <utility>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/limits.h"
#include "ir/src/core/origin.h"
#include "ir/src/core/verify.h"

namespace weft::ir {
namespace {

struct FieldHasher {
  Fingerprint* hash;

  void operator()(const char* /*name*/, const Literal& x) const {
    hash->mix(static_cast<std::uint64_t>(x.dtype));
    hash->mix(x.bits);
    hash->mix(x.high_bits);
  }
  void operator()(const char* /*name*/, const ExtensionPtr& x) const { hash->mix(x->id()); }
  template <class T>
  void operator()(const char* /*name*/, const T& x) const {
    if constexpr (std::is_enum_v<T>) {
      hash->mix(static_cast<std::uint64_t>(x));
    } else {
      hash->mix(x);
    }
  }
};

bool any_flagged(const Vars& vars, const Mask& flags) {
  return std::any_of(vars.begin(), vars.end(), [&](Var v) { return flags[v]; });
}

void survey_bodies(Graph& graph) {
  for (const Equation& equation : graph.equations) {
    graph.has_extension |= equation.op == Op::kExtension;
    graph.has_effects |= has_effects(equation);
    graph.holds_effects |= holds_effects(equation);
    for (const GraphPtr& body : equation.bodies) {
      graph.has_extension |= body->has_extension;
      graph.depth = std::max(graph.depth, body->depth + 1);
    }
  }
  if (graph.depth > kMaxBodyDepth) {
    fail("loops, branches and calls are nested more than ", kMaxBodyDepth, " deep.\n",
         "  Write a recursion as a scan or a while_loop, and a chain of conds as a switch_.");
  }
}

void compute_hashes(Graph& graph) {
  graph.fingerprint.mix(graph.param_types());
  for (const Equation& equation : graph.equations) {
    graph.fingerprint.mix(equation);
    graph.fingerprint.mix(equation.inputs);
    graph.provenance.mix(reinterpret_cast<std::uintptr_t>(equation.where.file));
    graph.provenance.mix(equation.where.line);
    if (equation.origin != nullptr) equation.origin->mix_into(graph.provenance);
    for (const GraphPtr& body : equation.bodies) graph.provenance.mix(body->provenance);
  }
  graph.fingerprint.mix(graph.results);
  graph.fingerprint.mix(graph.equations.size());
}

}  // namespace

void Fingerprint::mix(const Type& type) {
  mix(static_cast<std::uint64_t>(type.dtype));
  mix(type.shape);
}

void Fingerprint::mix(const Primitive& primitive) {
  mix(static_cast<std::uint64_t>(primitive.op));
  std::visit([&](const auto& attrs) { attrs.visit(FieldHasher{this}); }, primitive.attrs);
  mix(primitive.bodies.size());
  for (const GraphPtr& body : primitive.bodies) mix(body->fingerprint);
}

bool has_effects(const Primitive& primitive) {
  if (primitive.op == Op::kCollective) return primitive.as<CollectiveAttrs>().ordered;
  if (primitive.op == Op::kCustom) return primitive.bodies[0]->has_effects;
  return primitive.op == Op::kEffect || std::ranges::any_of(primitive.bodies, &Graph::has_effects);
}

bool holds_effects(const Primitive& primitive) {
  if (primitive.op == Op::kCollective) return has_effects(primitive);
  return primitive.op == Op::kEffect ||
         std::ranges::any_of(primitive.bodies, &Graph::holds_effects);
}

GraphPtr finish(Graph graph, const Vars& params) {
  const Mask needed = needed_to_run(graph);
  auto result = std::make_shared<Graph>();
  Vars renamed(graph.types.size(), -1);
  const auto define = [&](Var v) {
    renamed[v] = count(result->types);
    result->types.push_back(std::move(graph.types[v]));
    return renamed[v];
  };
  result->num_params = count(params);
  for (const Var v : params) define(v);
  for (Equation& equation : graph.equations) {
    if (!any_flagged(equation.outputs, needed) && !has_effects(equation)) continue;
    for (Var& v : equation.inputs) v = renamed[v];
    for (Var& v : equation.outputs) v = define(v);
    result->equations.push_back(std::move(equation));
  }
  result->results = pick(renamed, graph.results);
  survey_bodies(*result);
  compute_hashes(*result);
  if (verifying_every_graph()) verify(*result);
  return result;
}

Mask needed_by(const Graph& graph, const Vars& roots) {
  Mask needed(graph.types.size());
  for (const Var v : roots) needed[v] = true;
  for (auto equation = graph.equations.rbegin(); equation != graph.equations.rend(); ++equation) {
    if (!any_flagged(equation->outputs, needed)) continue;
    for (const Var v : equation->inputs) needed[v] = true;
  }
  return needed;
}

Mask needed_to_run(const Graph& graph) {
  Vars roots = graph.results;
  for (const Equation& equation : graph.equations) {
    if (has_effects(equation)) roots = join(std::move(roots), equation.inputs);
  }
  return needed_by(graph, roots);
}

std::vector<const Equation*> definitions(const Graph& graph) {
  std::vector<const Equation*> result(graph.types.size());
  for (const Equation& equation : graph.equations) {
    for (const Var v : equation.outputs) result[v] = &equation;
  }
  return result;
}

std::vector<int> use_counts(const Graph& graph) {
  std::vector<int> uses(graph.types.size());
  for (const Equation& equation : graph.equations) {
    for (const Var v : equation.inputs) ++uses[v];
  }
  for (const Var v : graph.results) ++uses[v];
  return uses;
}

}  // namespace weft::ir
