// The front end of differentiation: traces the user's function, checks what was asked for, and
// applies the transformed graph as one call.
#include <weft/detail/derivatives.h>

#include <algorithm>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/memo.h"
#include "ir/src/ops/promotion.h"
#include "ir/src/trace/build.h"
#include "ir/src/trace/user_function.h"
#include "transforms/src/batch/chunks.h"
#include "transforms/src/linearize/jacobian.h"
#include "transforms/src/linearize/linearize.h"
#include "transforms/src/remat/saved_values.h"

namespace weft::detail {

using namespace ir;
using namespace transforms;

namespace {

/// A user's function as a graph, with all that it must be given.
struct TracedCall {
  GraphPtr graph;
  Arrays inputs;  // the captures, then the arguments' leaves
  Mask wrt;       // of the inputs

  TracedCall(FlatCall& call, const Mask& chosen_leaves) {
    const Traced traced = trace_user_readable(call);
    graph = traced.graph;
    inputs = inputs_for(traced, call.arguments);
    wrt = join(Mask(traced.captures.size()), chosen_leaves);
  }

  /// The types in which the graph takes the arguments.
  Types taken_as(const FlatCall& call) const {
    return sublist(graph->param_types(), inputs.size() - call.arguments.size());
  }

  /// Builds `derive(inputs)` as a graph, or recalls it, and calls that.
  template <class... Options>
  Arrays apply(const char* pass, ArrayFn derive, const Options&... options) const {
    const auto build = [&] { return build_graph(graph->param_types(), derive); };
    return ir::bind({Op::kCall, {}, {memoize(pass, *graph, build, wrt, options...)}}, inputs);
  }
};

/// Flags the leaves of the chosen arguments, and checks that they are of the given kinds.
Mask leaves_to_vary(const FlatCall& call, const std::vector<std::size_t>& argnums, Kinds kinds) {
  Mask chosen;
  for (std::size_t i = 0; i < call.leaf_counts.size(); ++i) {
    chosen.insert(chosen.end(), call.leaf_counts[i], contains(argnums, i));
  }
  for (int i = 0; i < count(chosen); ++i) {
    const Type& type = call.arguments[i].type();
    if (!chosen[i] || is(type.dtype, kinds)) continue;
    fail("cannot differentiate with respect to ", call.argument_paths()[i], ", which is ", type,
         ".\n  ",
         ir::is_complex(type.dtype)
             ? "Pass its real and imaginary parts, or use jvp."
             : "Convert it to a float dtype with astype, or move it to another argument.");
  }
  return chosen;
}

void check_loss(const Types& results, bool has_aux) {
  if (results.empty() || (results.size() > 1 && !has_aux)) {
    fail("the function must return one scalar, but returns ", results, ".\n",
         "  To return more, make it a pair of the scalar and the rest, and pass weft::with_aux.");
  }
  if (results[0].rank() != 0) {
    fail("the function must return a scalar, but returns ", results[0], ".\n",
         "  Reduce it with sum or mean, or use vjp or jacrev.");
  }
  if (!is_float(results[0].dtype)) {
    fail("the function must return a real floating-point scalar, but returns ", results[0], ".\n",
         "  Convert it with astype, real or abs.");
  }
}

/// Checks the tangents or cotangents of values of `types`, and gives them as the graph takes them.
/// Only inexact values have any. That of a number may have its settled dtype or its exact one.
Arrays checked_derivatives(const char* what, const Arrays& given, const Types& types,
                           const Types& taken_as) {
  if (given.size() != types.size()) {
    fail("the ", what, "s are ", types_of(given), ", but the values are ", types, ".\n",
         "  Pass a tree of the same structure.");
  }
  Arrays result = adopting(given, taken_as);
  for (int i = 0; i < count(types); ++i) {
    if (!is_inexact(types[i].dtype) || result[i].type() == taken_as[i]) continue;
    if (result[i].type() != types[i]) {
      fail(what, " ", i, " is ", given[i].type(), ", but its value is ", types[i], ".\n",
           "  Give it the same shape and dtype.");
    }
    result[i] = convert(result[i], taken_as[i].dtype);
  }
  return result;
}

/// A derivative by an argument of type `argument`. If that is a number that the graph takes in its
/// exact dtype, then so is this, unless the result has met an array of that precision.
Array derivative_by(const Type& argument, const Array& derivative, const Types& results) {
  const auto is_double = [](const Type& type) { return real_part(type.dtype) == f64; };
  if (derivative.dtype() == argument.dtype || std::ranges::any_of(results, is_double)) {
    return derivative;
  }
  return derivative.rank() == 0 ? as_number(derivative, argument.dtype)
                                : convert(derivative, argument.dtype);
}

/// The same for a list that goes through `arguments` once or several times.
Arrays derivatives_by(const Types& arguments, const Arrays& derivatives, const Types& results) {
  return each(range(0, count(derivatives)), [&](int i) {
    return derivative_by(arguments[i % count(arguments)], derivatives[i], results);
  });
}

}  // namespace

std::pair<Leaves, Leaves> gradient(FlatCall& call, const std::vector<std::size_t>& argnums,
                                   GradOptions options, Location where) {
  const OpScope scope(options.with_value ? "value_and_grad" : "grad", where);
  const Mask varied = leaves_to_vary(call, argnums, kInexactKinds);
  const TracedCall f(call, varied);
  const Types results = f.graph->result_types();
  check_loss(results, options.with_aux);
  const std::size_t kept = options.with_value || options.with_aux ? results.size() : 0;
  const auto derive = [&](const Arrays& in) {
    const Linearization at(f.graph, in, f.wrt, Purpose::kTranspose);
    Arrays cts(results.size());
    cts[0] = filled(results[0], 1);
    return join(sublist(at.results(), 0, kept), at.pull_back(cts));
  };
  const Arrays out = f.apply("grad", derive, kept);
  return {sublist(out, 0, kept), derivatives_by(filter(types_of(call.arguments), varied),
                                                sublist(out, kept), {results[0]})};
}

SavedValues list_saved(FlatCall& call, const std::vector<std::size_t>& argnums, Location where) {
  const OpScope scope("saved_values", where);
  const TracedCall f(call, leaves_to_vary(call, argnums, kInexactKinds));
  check_loss(f.graph->result_types(), /*has_aux=*/true);
  return transforms::saved_values(f.graph, f.wrt);
}

std::pair<Leaves, Leaves> push_forward(FlatCall& call, const Leaves& tangents, Location where) {
  const OpScope scope("jvp", where);
  const Types types = types_of(call.arguments);
  const TracedCall f(call, inexact(types));
  const Arrays along = checked_derivatives("tangent", tangents, types, f.taken_as(call));
  const Duals in{f.inputs, spread(filter(along, inexact(types)), f.wrt)};
  const Duals out = call_jvp(Op::kCall, f.graph, in, Purpose::kRun);
  return {out.primals, materialize(out.tangents, types_of(out.primals))};
}

LinearMap::LinearMap(FlatCall& call, Direction direction)
    : direction_(direction), argument_types_(types_of(call.arguments)) {
  const bool forward = direction == Direction::kForward;
  const OpScope scope(forward ? "linearize" : "vjp", {});
  const TracedCall f(call, Mask(call.arguments.size(), true));
  at_ = std::make_shared<const Linearization>(f.graph, f.inputs, f.wrt,
                                              forward ? Purpose::kRun : Purpose::kTranspose);
}

const Leaves& LinearMap::results() const { return at_->results(); }

Leaves LinearMap::operator()(const Leaves& leaves, Location where) const {
  const bool forward = direction_ == Direction::kForward;
  const OpScope scope(forward ? "linearize" : "vjp", where);
  if (forward) {
    return at_->push_forward(
        checked_derivatives("tangent", leaves, argument_types_, at_->argument_types()));
  }
  const Types results = types_of(at_->results());
  const Arrays pulled = at_->pull_back(checked_derivatives("cotangent", leaves, results, results));
  return derivatives_by(argument_types_, pulled, results);
}

Leaves jacobian(FlatCall& call, std::size_t argnum, LinearMap::Direction direction,
                std::optional<std::int64_t> chunk_size, Location where) {
  const bool forward = direction == LinearMap::Direction::kForward;
  const char* name = forward ? "jacfwd" : "jacrev";
  const OpScope scope(name, where);
  const std::int64_t chunk = checked_chunk_size(chunk_size);
  const Mask varied = leaves_to_vary(call, {argnum}, forward ? kFloatKind : kInexactKinds);
  const TracedCall f(call, varied);
  const auto derive = forward ? jacobian_by_columns : jacobian_by_rows;
  Arrays blocks =
      f.apply(name, [&](const Arrays& in) { return derive(f.graph, in, f.wrt, chunk); }, chunk);
  if (forward) return blocks;
  return derivatives_by(filter(types_of(call.arguments), varied), blocks, f.graph->result_types());
}

Leaves call_with_remat(FlatCall& call, Location where) {
  const OpScope scope("remat", where);
  ResultNumbers results;
  const Traced traced = trace_user_readable(call, &results);
  return results.to_leaves(
      ir::bind({Op::kRemat, {}, {traced.graph}}, inputs_for(traced, call.arguments)));
}

}  // namespace weft::detail
