#include "ir/src/trace/trace.h"

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <optional>
#include <utility>

#include "ir/src/analysis/silence.h"
#include "ir/src/array/device.h"
#include "ir/src/array/placement.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/limits.h"
#include "ir/src/core/memory_limit.h"
#include "ir/src/core/origin.h"
#include "ir/src/trace/evaluation.h"

namespace weft::ir {
namespace {

std::atomic<std::uint64_t> next_trace_id = 1;

/// While one of these lives, ops run as if no trace were open.
class Suspension {
 public:
  Suspension() = default;
  Suspension(const Suspension&) = delete;
  Suspension& operator=(const Suspension&) = delete;
  ~Suspension() { OpenTrace::innermost = suspended_; }

 private:
  OpenTrace* suspended_ = std::exchange(OpenTrace::innermost, nullptr);
};

/// A graph under construction, and this thread's innermost trace for as long as it lives.
class Trace : public OpenTrace {
 public:
  static Trace* current() { return static_cast<Trace*>(innermost); }

  Trace() : OpenTrace{next_trace_id++} {
    if (depth_ > kMaxTraceDepth) {
      fail("traces are nested more than ", kMaxTraceDepth, " deep.\n",
           "  A function that calls itself is traced for ever unless a C++ value stops it.");
    }
    check_stack_room();
    innermost = this;
  }
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace() { innermost = outer_; }

  Array define(const Type& type) { return Value::wrap({type, {}, id, new_var(type)}); }

  bool is_readable() const { return evaluation_.has_value(); }

  /// Lets the trace's values be read, given those of its `arguments`, which belong outside it.
  void make_readable(const Arrays& arguments, const Arrays& values) {
    Evaluation& evaluation = evaluation_.emplace();
    for (int i = 0; i < count(values); ++i) evaluation.assign(var_of(arguments[i]), values[i]);
  }

  /// For a concrete array, or one of this trace or of those around it, which must all be readable.
  Array evaluate(const Array& array) {
    const Value& value = Value::of(array);
    if (value.trace == 0) return array;
    if (value.trace != id) return outer_->evaluate(array);
    const auto run = [&](const Equation& equation, const Arrays& in) {
      const Arrays operands = each(in, [&](const Array& x) { return evaluate(x); });
      // Its effects happen when the finished trace runs.
      return ir::bind(without_effects(equation), brought_together(operands));
    };
    return evaluate(evaluation_.value().value_of(graph_, value.var, run));
  }

  Arrays record(Primitive primitive, const Arrays& inputs, const Types& types) {
    Equation equation{std::move(primitive), vars_of(inputs), {}, call_site().where};
    if (call_site().origin != nullptr) equation.origin = call_site().origin->shared_from_this();
    Arrays outputs = each(types, [&](const Type& type) { return define(type); });
    equation.outputs = vars_of(outputs);
    graph_.equations.push_back(std::move(equation));
    return outputs;
  }

  Traced close(const Arrays& arguments, const Arrays& results) {
    graph_.results = vars_of(results);
    const Mask needed = needed_to_run(graph_);
    Mask used;
    for (const Var v : capture_vars_) used.push_back(needed[v]);
    const Vars params = join(filter(capture_vars_, used), vars_of(arguments));
    return {finish(std::move(graph_), params), filter(captures_, used)};
  }

 private:
  Var new_var(const Type& type) {
    graph_.types.push_back(type);
    return count(graph_.types) - 1;
  }

  Var var_of(const Array& array) {
    const Value& value = Value::of(array);
    if (value.trace == id) return value.var;
    if (const auto known = captured_.find(&value); known != captured_.end()) return known->second;
    if (value.trace != 0) check_in_live_trace(array);
    captures_.push_back(array);
    capture_vars_.push_back(new_var(value.type));
    if (evaluation_) evaluation_->assign(capture_vars_.back(), array);
    return captured_[&value] = capture_vars_.back();
  }

  Vars vars_of(const Arrays& arrays) {
    return each(arrays, [&](const Array& array) { return var_of(array); });
  }

  Trace* outer_ = current();
  int depth_ = outer_ != nullptr ? outer_->depth_ + 1 : 1;
  Graph graph_;
  Arrays captures_;
  Vars capture_vars_;
  absl::flat_hash_map<const Value*, Var> captured_;
  std::optional<Evaluation> evaluation_;
};

}  // namespace

Traced trace(const Types& params, ArrayFn f) {
  Trace recording;
  const Arrays arguments = each(params, [&](const Type& type) { return recording.define(type); });
  const Arrays results = f(arguments);
  return reporting_exhaustion([&] { return recording.close(arguments, results); });
}

Traced trace_readable(const Arrays& values, ArrayFn f) {
  const bool readable = values_are_known();
  return trace(types_of(values), [&](const Arrays& arguments) {
    if (readable) Trace::current()->make_readable(arguments, values);
    return f(arguments);
  });
}

bool values_are_known() { return !is_tracing() || Trace::current()->is_readable(); }

Array concrete_value(const Array& array) {
  if (is_concrete(array) || !values_are_known()) {
    check_has_data(array);
    return array;
  }
  check_in_live_trace(array);
  Trace& open = *Trace::current();
  const Suspension run_now;
  return open.evaluate(array);
}

GraphPtr build_graph(const Types& params, ArrayFn f) {
  Traced traced = trace(params, f);
  WEFT_CHECK(traced.captures.empty());
  return std::move(traced.graph);
}

Arrays share_captures(std::vector<Traced>& functions) {
  Arrays shared;
  absl::flat_hash_map<const Value*, int> positions;
  for (const Traced& function : functions) {
    for (const Array& capture : function.captures) {
      if (positions.emplace(&Value::of(capture), count(shared)).second) shared.push_back(capture);
    }
  }
  for (Traced& function : functions) {
    const auto own =
        each(function.captures, [&](const Array& x) { return positions[&Value::of(x)]; });
    const Types params = join(types_of(shared), sublist(function.graph->param_types(), own.size()));
    function.graph = build_graph(params, [&](const Arrays& args) {
      return inline_graph(*function.graph, join(pick(args, own), sublist(args, shared.size())));
    });
    function.captures = shared;
  }
  return shared;
}

Arrays bind(Primitive primitive, const Arrays& inputs) {
  const Types types = infer(primitive, types_of(inputs));
  if (is_tracing()) {
    return reporting_exhaustion(
        [&] { return Trace::current()->record(std::move(primitive), inputs, types); });
  }
  for (const Array& input : inputs) check_has_data(input);
  return engine.run_now(primitive, inputs, types);
}

Arrays inline_graph(const Graph& graph, const Arrays& arguments) {
  return rewrite(graph, arguments,
                 [](const Equation& equation, const Arrays& in) { return ir::bind(equation, in); });
}

Arrays rewrite(const Graph& graph, const Arrays& arguments,
               absl::FunctionRef<Arrays(const Equation&, const Arrays&)> rule) {
  WEFT_CHECK(count(arguments) == graph.num_params);
  Arrays values = is_tracing() ? arguments : brought_together(arguments);
  values.resize(graph.types.size());
  for (const Equation& equation : graph.equations) {
    const SiteOverride site(site_of(equation));
    Arrays outputs = rule(equation, pick(values, equation.inputs));
    WEFT_CHECK(outputs.size() == equation.outputs.size());
    for (int i = 0; i < count(outputs); ++i) values[equation.outputs[i]] = std::move(outputs[i]);
  }
  return pick(values, graph.results);
}

}  // namespace weft::ir
