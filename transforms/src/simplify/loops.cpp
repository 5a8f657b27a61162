// Folding rules for scan and while.
//
// A loop's bodies are traced again as closures over its consts. Capturing then does much of the
// work: it merges equal operands, drops unread ones, and makes a const of a carry that no step
// changes, or of a value that has moved out of the loop.
#include "ir/src/analysis/sources.h"
#include "ir/src/control/bind.h"
#include "ir/src/core/origin.h"
#include "transforms/src/simplify/folder.h"
#include "transforms/src/simplify/simplify.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// For each carry, whether a step may return anything but the value that it was given.
Mask changing_carries(const Graph& step, int num_consts, int num_carry) {
  const Sources source = sources(step);
  return each(range(0, num_carry), [&](int i) {
    return !source[i].is_in_place_of(num_consts + i) || source[i].is_written();
  });
}

/// `all`, with its flagged items replaced by those of `some` in turn.
Arrays replaced(Arrays all, const Mask& flags, const Arrays& some) {
  auto next = some.begin();
  for (int i = 0; i < count(all); ++i) {
    if (flags[i]) all[i] = *next++;
  }
  return all;
}

/// A loop's consts and first carry, of which only the changing part is still carried.
struct State {
  Arrays consts, init;
  Mask changing;

  State(const Graph& step, const Arrays& in, int num_consts, int num_carry)
      : consts(sublist(in, 0, num_consts)),
        init(sublist(in, num_consts, num_consts + num_carry)),
        changing(changing_carries(step, num_consts, num_carry)) {}

  Arrays carried() const { return filter(init, changing); }

  /// Inside a new body whose parameters begin with the carried values: the old body's arguments.
  Arrays arguments(const Folder& folder, const Arrays& params) const {
    const auto sink = [&](const Array& x) { return folder.sink(x); };
    return join(each(consts, sink), replaced(each(init, sink), changing, params));
  }
};

/// A scan's xs, each distinct array once, and without the axes along which it only repeats.
class Stacks {
 public:
  Stacks(const Folder& folder, const Arrays& xs) : folder_(folder), xs_(xs) {
    for (const Array& x : xs) {
      const Definition* broadcast = folder.made_by(Op::kBroadcast, x);
      if (broadcast != nullptr && !contains(broadcast->as<BroadcastAttrs>().axes, 0)) continue;
      const Array& stack = broadcast != nullptr ? broadcast->inputs[0] : x;
      if (positions_.emplace(var_of(stack), count(arrays_)).second) arrays_.push_back(stack);
    }
  }

  const Arrays& arrays() const { return arrays_; }

  /// Inside the new body, given one element of each of `arrays`: one of each of the old xs.
  Arrays elements(const Arrays& params) const {
    return each(xs_, [&](const Array& x) {
      const Definition* broadcast = folder_.made_by(Op::kBroadcast, x);
      if (broadcast == nullptr) return params[positions_.at(var_of(x))];
      const Array& source = broadcast->inputs[0];
      AxisList axes = broadcast->as<BroadcastAttrs>().axes;
      const bool stepped = std::erase(axes, 0) > 0;
      for (int& axis : axes) --axis;
      return ir::broadcast(stepped ? params[positions_.at(var_of(source))] : folder_.sink(source),
                           erased(x.shape(), 0), axes);
    });
  }

 private:
  const Folder& folder_;
  Arrays xs_;
  Arrays arrays_;
  absl::flat_hash_map<Var, int> positions_;
};

/// Index expressions cost nothing where they are used, but would be stored if passed in.
bool is_free(Op op) {
  return op == Op::kConstant || op == Op::kIota || op == Op::kBroadcast || op == Op::kReshape ||
         op == Op::kTranspose || op == Op::kSlice;
}

enum class Trips : std::uint8_t { kAtLeastOne, kMaybeNone };

bool may_leave(const Equation& equation, Trips trips) {
  if (must_repeat(equation)) return false;
  // The lanes that reach a while loop's step are not those that reach the loop.
  if (equation.op == Op::kCollective) return trips == Trips::kAtLeastOne;
  // Work that the loop might never reach must be sure to end, and not to throw.
  return trips == Trips::kAtLeastOne || (equation.bodies.empty() && equation.op != Op::kExtension);
}

/// Emits the body's invariant equations before the loop. Gives each Var's value there, if any.
Arrays emit_invariants(Folder& folder, const Traced& body, Trips trips) {
  Arrays outside = body.captures;
  outside.resize(body.graph->types.size());
  for (const Equation& equation : body.graph->equations) {
    const Arrays in = pick(outside, equation.inputs);
    if (!may_leave(equation, trips) || !std::all_of(in.begin(), in.end(), has_value)) continue;
    const SiteOverride site(site_of(equation));
    const Arrays out = folder.emit(equation, in);
    for (int i = 0; i < count(out); ++i) outside[equation.outputs[i]] = out[i];
  }
  return outside;
}

/// The body, capturing the values in `outside` instead of computing them.
Traced without_invariants(const Traced& body, const Arrays& outside) {
  const Types params = sublist(body.graph->param_types(), body.captures.size());
  return ir::trace(params, [&](const Arrays& arguments) {
    return rewrite(*body.graph, join(body.captures, arguments),
                   [&](const Equation& equation, const Arrays& in) {
                     const bool moved =
                         !equation.outputs.empty() && has_value(outside[equation.outputs[0]]);
                     return moved && !is_free(equation.op) ? pick(outside, equation.outputs)
                                                           : ir::bind(equation, in);
                   });
  });
}

Traced trace_simplified(const Types& params, ArrayFn body) {
  Traced traced = ir::trace(params, body);
  traced.graph = simplify(traced.graph);
  return traced;
}

bool has_unchanged_carry(const Traced& step, int num_carry) {
  return contains(changing_carries(*step.graph, count(step.captures), num_carry), false);
}

/// Binds a scan without its invariant work, and finds elsewhere the ys that need no loop.
Arrays bind_scan(Folder& folder, ScanAttrs attrs, const Traced& step, const Arrays& carry,
                 const Arrays& xs) {
  const Arrays outside = emit_invariants(folder, step, Trips::kAtLeastOne);
  const Traced rest = without_invariants(step, outside);
  attrs.num_consts = count(rest.captures);
  Arrays out = ir::bind({Op::kScan, attrs, {rest.graph}}, join(rest.captures, carry, xs));

  absl::flat_hash_map<Var, Array> stack_of;
  for (int i = 0; i < count(xs); ++i) stack_of[step.graph->num_params - count(xs) + i] = xs[i];
  for (int i = count(carry); i < count(out); ++i) {
    const Var y = step.graph->results[i];
    out[i] = has_value(outside[y])
                 ? folder.broadcast(outside[y], out[i].shape(), range(1, out[i].rank()))
                 : stack_of.try_emplace(y, out[i]).first->second;
  }
  return out;
}

/// The parameter whose one element a test returns, or -1.
Var tested_flag(const Graph& test) {
  const auto made = definitions(test);
  Var flag = test.results[0];
  while (made[flag] != nullptr && (made[flag]->op == Op::kReshape || made[flag]->op == Op::kReduce))
    flag = made[flag]->inputs[0];
  return made[flag] == nullptr && test.types[flag].size() == 1 ? flag : -1;
}

}  // namespace

Arrays fold_scan(Folder& folder, const Primitive& loop, const Arrays& in) {
  ScanAttrs attrs = loop.as<ScanAttrs>();
  const Graph& body = *loop.bodies[0];
  const State state(body, in, attrs.num_consts, attrs.num_carry);
  if (attrs.length == 0) {
    const auto no_steps = [&](const Type& y) { return folder.zeros(stacked(y, 0)); };
    return join(state.init, each(sublist(body.result_types(), attrs.num_carry), no_steps));
  }

  const Stacks stacks(folder, sublist(in, attrs.num_consts + attrs.num_carry));
  const Arrays carry = state.carried();
  const Arrays& xs = stacks.arrays();
  const Traced step =
      trace_simplified(join(types_of(carry), each(types_of(xs), unstacked)), [&](const Arrays& p) {
        const Arrays given = state.arguments(folder, p);
        const Arrays out =
            inline_graph(body, join(given, stacks.elements(sublist(p, carry.size()))));
        return join(filter(sublist(out, 0, state.init.size()), state.changing),
                    sublist(out, state.init.size()));
      });
  attrs.num_consts = count(step.captures);
  attrs.num_carry = count(carry);
  // Simplifying the step may have shown that more carries are unchanged.
  const Arrays out =
      has_unchanged_carry(step, count(carry))
          ? fold_scan(folder, {Op::kScan, attrs, {step.graph}}, join(step.captures, carry, xs))
          : bind_scan(folder, attrs, step, carry, xs);
  return join(replaced(state.init, state.changing, out), sublist(out, carry.size()));
}

Arrays fold_while(Folder& folder, const Primitive& loop, const Arrays& in) {
  const int num_consts = loop.as<WhileAttrs>().num_consts;
  const State state(*loop.bodies[1], in, num_consts, count(in) - num_consts);
  const Arrays carry = state.carried();
  const Traced test = trace_simplified(types_of(carry), [&](const Arrays& params) {
    return inline_graph(*loop.bodies[0], state.arguments(folder, params));
  });
  const Traced step = trace_simplified(types_of(carry), [&](const Arrays& params) {
    Arrays given = state.arguments(folder, params);
    if (const Var flag = tested_flag(*loop.bodies[0]); flag >= 0)
      given[flag] = filled(given[flag].type(), 1);
    return filter(inline_graph(*loop.bodies[1], given), state.changing);
  });
  if (has_unchanged_carry(step, count(carry))) {
    std::vector<Traced> bodies{test, step};
    const Arrays consts = share_captures(bodies);
    const Primitive again{
        Op::kWhile, WhileAttrs{count(consts)}, {bodies[0].graph, bodies[1].graph}};
    return replaced(state.init, state.changing, fold_while(folder, again, join(consts, carry)));
  }
  const auto hoist = [&](const Traced& body) {
    return without_invariants(body, emit_invariants(folder, body, Trips::kMaybeNone));
  };
  Traced bare_test = hoist(test);
  return replaced(state.init, state.changing, bind_while(std::move(bare_test), hoist(step), carry));
}

}  // namespace weft::transforms
