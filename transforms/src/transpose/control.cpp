// The transposes of calls, branches and scans. Each hands its inputs' sums so far to its body.
#include <algorithm>

#include "ir/src/analysis/subgraph.h"
#include "ir/src/control/bind.h"
#include "ir/src/core/memo.h"
#include "ir/src/core/thresholds.h"
#include "ir/src/trace/accumulation.h"
#include "transforms/src/transpose/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// After this many rounds a fixed point assumes the worst, so that a long chain of carries does not
/// take one round for each link. The price is some cotangents that are zero but not known to be.
constexpr int kMaxRounds = kShortSearch;

/// How many times a primitive may run its innermost bodies. Past kMaxChain it stops counting.
std::int64_t repeats(const Primitive& p) {
  constexpr std::int64_t kMany = kMaxChain + 1;
  if (p.bodies.empty()) return 0;
  if (p.op == Op::kWhile) return kMany;
  std::int64_t most = 1;
  for (const GraphPtr& body : p.bodies) {
    const auto in_turn = [&] {
      std::int64_t total = 0;
      for (const Equation& equation : body->equations) total += repeats(equation);
      return total;
    };
    most = std::max(most, memoize("repeats", *body, in_turn));
  }
  return std::min(p.op == Op::kScan ? most * std::min(p.as<ScanAttrs>().length, kMany) : most,
                  kMany);
}

/// The values of a step that have one use: a gather of elements that no other step reads.
Mask read_once(const Graph& step) {
  const std::vector<int> uses = use_counts(step);
  Mask once(step.types.size());
  for (const Equation& equation : step.equations) {
    Mask inputs;
    if (equation.op == Op::kGather) inputs = {equation.as<IndexAttrs>().once};
    if (equation.op == Op::kRemat) inputs = read_once(*equation.bodies[0]);
    for (int i = 0; i < std::min(count(inputs), count(equation.inputs)); ++i) {
      once[equation.inputs[i]] = inputs[i] && uses[equation.inputs[i]] == 1;
    }
  }
  return once;
}

/// The consts and carries of a loop whose cotangents take one term at most, over all the steps.
Mask takes_one_term(const Graph& step, int num_consts, int num_carry) {
  Mask single = sublist(read_once(step), 0, num_consts);
  const std::vector<int> uses = use_counts(step);
  const std::vector<const Equation*> defined_by = definitions(step);
  for (int i = 0; i < num_carry; ++i) {
    const Var param = num_consts + i;
    const Equation* writer = defined_by[step.results[i]];
    single.push_back(writer != nullptr && writer->op == Op::kScatter &&
                     writer->inputs[0] == param && uses[param] == 1 && uses[step.results[i]] == 1);
  }
  return single;
}

Widths result_widths(const DerivativeGraph& body) {
  auto next = body.graph->results.begin();
  return each(body.nonzero, [&](bool nonzero) {
    return nonzero ? std::optional(body.graph->types[*next++].dtype) : std::nullopt;
  });
}

Widths widest(Widths a, const Widths& b) {
  for (int i = 0; i < count(a); ++i) {
    if (const std::optional<DType>& width = b[i]) a[i] = wider(a[i].value_or(*width), *width);
  }
  return a;
}

/// See Note [Pullbacks of associative scans].
void transpose_associative_tangents(const Primitive& call, const Inputs& in, const Arrays& cts) {
  const Graph& body = *call.bodies[0];
  const auto num_operands = static_cast<int>(call.as<CompositeAttrs>().attributes.at(0));
  const Arrays pulled =
      Pullback{call.bodies[0], in.values, Arrays(in.values.size()), cts}.run_inline();
  const Arrays given = sublist(cts, 0, cts.size() / 2);
  const GraphPtr scan = subgraph(body, range(0, num_operands),
                                 filter(sublist(body.results, given.size()), nonzero(given)));
  const Inputs operands = in.part(0, num_operands);
  const std::vector<int> wanted = filter(range(0, count(pulled)), nonzero(pulled));
  const Arrays out = composite(
      {kAssociativePullback, Shape(wanted.begin(), wanted.end())},
      join(compact(pulled), materialize(operands.values, operands.types()), compact(given)),
      [&](const Arrays& all) {
        return join(sublist(all, 0, wanted.size()),
                    inline_graph(*scan, sublist(all, wanted.size(), wanted.size() + num_operands)));
      });
  in.add(spread(out, nonzero(pulled)));
}

}  // namespace

// Each carry is tried as wide as a sum over all the steps. It comes back so only if the step adds
// to it as it is, and one that the step computes with is better carried narrow.
Passed carried_cotangents(const Primitive& loop, const Mask& linear, const Inputs& consts,
                          const Arrays& cts) {
  const GraphPtr& step = loop.bodies.back();
  const int num_consts = count(consts.values);
  const int num_carry = loop.op == Op::kScan ? loop.as<ScanAttrs>().num_carry : count(cts);
  const Mask single = takes_one_term(*step, num_consts, num_carry);
  const auto terms = [&, all = repeats(loop)](int param) { return single[param] ? 1 : all; };
  const auto long_sum = [&](int i) {
    return accumulator(step->types[num_consts + i].dtype, terms(num_consts + i));
  };

  Widths tried = widths_of(cts);
  for (int i = 0; i < num_carry; ++i) {
    if (has_value(cts[i])) tried[i] = wider(cts[i].dtype(), long_sum(i));
  }
  Widths reached;
  for (int round = 0, added = 1; added > 0; ++round) {
    reached = result_widths(transpose(step, linear, Widths(linear.size()), tried));
    added = 0;
    for (int i = 0; i < num_carry; ++i) {
      const int param = num_consts + i;
      if (tried[i] || !(round < kMaxRounds ? reached[param].has_value() : linear[param])) continue;
      tried[i] = long_sum(i);
      ++added;
    }
  }

  Widths least(num_consts + num_carry);
  for (int i = 0; i < num_consts; ++i) {
    if (reached[i]) least[i] = consts.cotangents[i]->make_room(terms(i));
  }
  for (int i = 0; i < num_carry; ++i) {
    if (tried[i]) least[num_consts + i] = accumulator(step->types[num_consts + i].dtype);
  }
  return {widest(least, reached), step->types};
}

void transpose_call(const Primitive& call, const Inputs& in, const Arrays& cts) {
  if (call.op == Op::kComposite && call.as<CompositeAttrs>().name == kAssociativeTangents)
    return transpose_associative_tangents(call, in, cts);
  const Pullback pullback{call.bodies[0], in.values, in.take_sums(in.linear()), cts};
  const DerivativeGraph body = pullback.transposed();
  in.add(spread(ir::bind(call.around(body.graph), pullback.arguments()), body.nonzero));
}

void transpose_cond(const Primitive& cond, const Inputs& in, const Arrays& cts) {
  const Inputs operands = in.part(1);
  const Arrays sums = operands.take_sums(operands.linear());
  const auto pullbacks = each(cond.bodies, [&](const GraphPtr& branch) {
    return Pullback{branch, operands.values, sums, cts};
  });
  Widths widths(sums.size());
  for (const Pullback& branch : pullbacks) {
    widths = widest(widths, result_widths(branch.transposed()));
  }
  const Passed reached(widths, operands.types());
  const auto branches = each(pullbacks, [&](const Pullback& branch) {
    return ir::trace({}, [&](const Arrays& /*none*/) { return reached.pack(branch.run_inline()); });
  });
  operands.add(spread(bind_cond(in.values[0], branches, {}), reached.flags));
}

// All of the scan's carry is linear: `split` has turned the rest into xs.
void transpose_scan(const Primitive& loop, const Inputs& in, const Arrays& cts) {
  const auto& attrs = loop.as<ScanAttrs>();
  const GraphPtr& body = loop.bodies[0];
  const int first_x = attrs.num_consts + attrs.num_carry;
  const Inputs consts = in.part(0, attrs.num_consts);
  const Inputs xs = in.part(first_x);
  const Mask linear = join(consts.linear(), Mask(attrs.num_carry, true), xs.linear());
  // What is stacked has no more to add up.
  Arrays given = cts;
  for (int i = attrs.num_carry; i < count(cts); ++i) {
    if (has_value(cts[i]))
      given[i] = convert(cts[i], accumulator(body->types[body->results[i]].dtype));
  }
  const Passed carried = carried_cotangents(loop, linear, consts, given);
  const Types types = body->param_types();

  // The lists in the state: sums for the consts, cotangents of the carry and the ys, and known xs.
  const Arrays init = join(consts.take_sums(carried.flags), sublist(cts, 0, attrs.num_carry));
  const Arrays stacks = join(sublist(given, attrs.num_carry), xs.values);
  Mask x_cts;
  const auto step = [&](const Arrays& packed) {
    const Arrays state = spread(packed, join(carried.flags, nonzero(stacks)));
    const std::size_t first_known = attrs.num_consts + cts.size();
    Pullback pullback{
        body, join(consts.values, Arrays(attrs.num_carry), sublist(state, first_known)),
        sublist(state, 0, attrs.num_consts), sublist(state, attrs.num_consts, first_known)};
    pullback.sums.resize(types.size());
    const Arrays out = pullback.run_inline();
    x_cts = nonzero(sublist(out, first_x));
    return join(carried.pack(out),
                rounded(compact(sublist(out, first_x)), filter(sublist(types, first_x), x_cts)));
  };
  const Arrays out =
      ir::scan(attrs.length, carried.pack(init), compact(stacks), step, !attrs.reverse);
  in.add(spread(out, join(carried.flags, x_cts)));
}

// `split` leaves only running sums as associative scans.
void transpose_associative_scan(const Primitive& loop, const Inputs& in, const Arrays& cts) {
  const AssociativeScanAttrs backwards{0, !loop.as<AssociativeScanAttrs>().reverse};
  for (int i = 0; i < count(cts); ++i) {
    if (!has_value(cts[i])) continue;
    const Type element = unstacked(cts[i].type());
    const GraphPtr add = build_graph(
        {element, element}, [](const Arrays& pair) { return Arrays{plus(pair[0], pair[1])}; });
    in.add(i, bind_one({Op::kAssociativeScan, backwards, {add}}, {cts[i]}));
  }
}

}  // namespace weft::transforms
