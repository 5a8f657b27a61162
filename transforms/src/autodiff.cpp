// The front end of differentiation: traces the user's function, checks what was asked for, and
// applies the transformed graph as one call.
#include <weft/detail/derivatives.h>

#include "ir/src/diagnostics.h"
#include "ir/src/memo.h"
#include "transforms/src/chunks.h"
#include "transforms/src/jacobian.h"
#include "transforms/src/linearize.h"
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
    inputs = join(traced.captures, call.arguments);
    wrt = join(Mask(traced.captures.size()), chosen_leaves);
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

/// Checks the tangents or cotangents of values of `types`. Only inexact values have any.
void check_derivatives(const char* what, const Arrays& given, const Types& types) {
  if (given.size() != types.size()) {
    fail("the ", what, "s are ", types_of(given), ", but the values are ", types, ".\n",
         "  Pass a tree of the same structure.");
  }
  for (int i = 0; i < count(types); ++i) {
    if (!is_inexact(types[i].dtype) || given[i].type() == types[i]) continue;
    fail(what, " ", i, " is ", given[i].type(), ", but its value is ", types[i], ".\n",
         "  Give it the same shape and dtype.");
  }
}

}  // namespace

std::pair<Leaves, Leaves> gradient(FlatCall& call, const std::vector<std::size_t>& argnums,
                                   GradOptions options, Location where) {
  const OpScope scope(options.with_value ? "value_and_grad" : "grad", where);
  const TracedCall f(call, leaves_to_vary(call, argnums, kInexactKinds));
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
  return {sublist(out, 0, kept), sublist(out, kept)};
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
  check_derivatives("tangent", tangents, types);
  const TracedCall f(call, inexact(types));
  const Duals in{f.inputs, spread(filter(tangents, inexact(types)), f.wrt)};
  const Duals out = call_jvp(Op::kCall, f.graph, in, Purpose::kRun);
  return {out.primals, materialize(out.tangents, types_of(out.primals))};
}

LinearMap::LinearMap(FlatCall& call, Direction direction) : direction_(direction) {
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
  check_derivatives(forward ? "tangent" : "cotangent", leaves,
                    forward ? at_->argument_types() : types_of(at_->results()));
  return forward ? at_->push_forward(leaves) : at_->pull_back(leaves);
}

Leaves jacobian(FlatCall& call, std::size_t argnum, LinearMap::Direction direction,
                std::optional<std::int64_t> chunk_size, Location where) {
  const bool forward = direction == LinearMap::Direction::kForward;
  const char* name = forward ? "jacfwd" : "jacrev";
  const OpScope scope(name, where);
  const std::int64_t chunk = checked_chunk_size(chunk_size);
  const TracedCall f(call, leaves_to_vary(call, {argnum}, forward ? kFloatKind : kInexactKinds));
  const auto derive = forward ? jacobian_by_columns : jacobian_by_rows;
  return f.apply(name, [&](const Arrays& in) { return derive(f.graph, in, f.wrt, chunk); }, chunk);
}

Leaves call_with_remat(FlatCall& call, Location where) {
  const OpScope scope("remat", where);
  const Traced traced = trace_user_readable(call);
  return ir::bind({Op::kRemat, {}, {traced.graph}}, join(traced.captures, call.arguments));
}

}  // namespace weft::detail
