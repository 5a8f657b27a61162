// The driver of transposition: visits the linear equations from last to first. A known equation is
// recorded only when a rule first needs its value, so that what is recomputed lives briefly.
#include "ir/src/analysis/silence.h"
#include "ir/src/core/memo.h"
#include "ir/src/core/origin.h"
#include "ir/src/trace/named_axes.h"
#include "transforms/src/custom/user_primitive.h"
#include "transforms/src/transpose/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// A user's backward rule, in whose products a cotangent of zero wins; see Note [Zero wins]. The
/// params from `first` on are cotangents.
GraphPtr with_zeros_winning(const GraphPtr& rule, int first) {
  Mask from_cotangent(first);
  from_cotangent.resize(rule->num_params, true);
  from_cotangent.resize(rule->types.size());
  const auto guard = [&](const Equation& equation, const Arrays& in) {
    if (!contains(pick(from_cotangent, equation.inputs), true)) return ir::bind(equation, in);
    for (const Var v : equation.outputs) from_cotangent[v] = true;
    if (equation.op == Op::kComposite && equation.as<CompositeAttrs>().is_pullback())
      return ir::bind(equation, in);
    Primitive guarded = equation;
    for (GraphPtr& body : guarded.bodies) body = with_zeros_winning(body, 0);
    if (is_inexact(in[0].dtype())) {
      if (equation.is(ScalarOp::kMul)) guarded.attrs = MapAttrs{ScalarOp::kScale};
      if (equation.is(ScalarOp::kDiv) && from_cotangent[equation.inputs[0]]) {
        guarded.attrs = MapAttrs{ScalarOp::kUnscale};
      }
      if (auto* dot = std::get_if<DotAttrs>(&guarded.attrs)) dot->zero_wins = true;
    }
    return ir::bind(guarded, in);
  };
  const auto compute = [&] {
    return build_graph(rule->param_types(),
                       [&](const Arrays& in) { return rewrite(*rule, in, guard); });
  };
  return memoize("with_zeros_winning", *rule, compute, first);
}

void transpose_linear(const Primitive& call, const Inputs& in, const Arrays& cts) {
  const int num_consts = call.as<CustomAttrs>().num_consts;
  if (contains(in.part(0, num_consts).linear(), true)) fail_nonlinear("the matrix of a solve");
  Primitive adjoint = without_effects(call);
  for (int i = 0; i < count(adjoint.bodies); i += 2)
    std::swap(adjoint.bodies[i], adjoint.bodies[i + 1]);
  const Arrays consts = sublist(in.values, 0, num_consts);
  in.part(num_consts)
      .add(ir::bind(adjoint, join(consts, rounded(cts, call.bodies[0]->result_types()))));
}

void transpose_custom(const Primitive& call, const Inputs& in, const Arrays& cts) {
  const auto& attrs = call.as<CustomAttrs>();
  if (attrs.kind == CustomAttrs::Kind::kLinear) return transpose_linear(call, in, cts);
  WEFT_CHECK(attrs.kind == CustomAttrs::Kind::kTranspose);
  const Arrays arguments =
      join(sublist(in.values, 0, attrs.num_consts), rounded(cts, call.bodies[0]->result_types()));
  const GraphPtr rule = in_backward_pass(with_zeros_winning(call.bodies[1], attrs.num_consts));
  in.part(attrs.num_consts).add(inline_graph(*rule, arguments));
}

/// Cotangents go back the way that the values came.
void transpose_collective(CollectiveAttrs attrs, const Inputs& in, const Array& ct) {
  using Kind = CollectiveAttrs::Kind;
  if (reduction_of(attrs.kind) != ScalarOp::kAdd) fail_nonlinear("a maximum or minimum over lanes");
  AxisList targets(attrs.sources.size(), -1);
  for (int lane = 0; lane < count(targets); ++lane) {
    if (attrs.sources[lane] >= 0) targets[attrs.sources[lane]] = lane;
  }
  attrs.sources = std::move(targets);
  const Kind back = attrs.kind == Kind::kGather    ? Kind::kScatter
                    : attrs.kind == Kind::kScatter ? Kind::kGather
                                                   : attrs.kind;
  in.add(0, collective(back, attrs, {ct}));
}

void transpose_extension(const Primitive& call, const Inputs& in, const Arrays& cts) {
  const Arrays inputs = materialize(in.values, in.types());
  const Arrays dense = rounded(cts, infer(call, in.types()));
  in.add(spread(UserPrimitive::of(call).transpose(inputs, in.linear(), dense), in.linear()));
}

void apply_rule(const Primitive& p, const Inputs& in, const std::vector<Cotangent*>& out) {
  const auto ct = [&] { return out[0]->take(); };
  const auto cts = [&] { return each(out, [](Cotangent* sum) { return sum->take(); }); };
  switch (p.op) {
    case Op::kMap: return transpose_map(p.as<MapAttrs>(), in, *out[0]);
    case Op::kBroadcast:
    case Op::kReshape:
    case Op::kTranspose:
    case Op::kSlice:
    case Op::kGather: return transpose_read(p, in, *out[0]);
    case Op::kConcat: return transpose_concat(p.as<AxisAttrs>().axis, in, ct());
    case Op::kReduce: return transpose_reduce(p.as<ReduceAttrs>(), in, ct());
    case Op::kDot: return transpose_dot(p.as<DotAttrs>(), in, ct());
    case Op::kScatter: return transpose_scatter(p.as<IndexAttrs>(), in, ct());
    case Op::kCollective: return transpose_collective(p.as<CollectiveAttrs>(), in, ct());
    case Op::kScan: return transpose_scan(p, in, cts());
    case Op::kWhile: return transpose_while(p, in, cts());
    case Op::kCond: return transpose_cond(p, in, cts());
    case Op::kAssociativeScan: return transpose_associative_scan(p, in, cts());
    case Op::kCall:
    case Op::kComposite:
    case Op::kRemat: return transpose_call(p, in, cts());
    case Op::kCustom: return transpose_custom(p, in, cts());
    case Op::kExtension: return transpose_extension(p, in, cts());
    case Op::kConstant:
    case Op::kIota:
    case Op::kArgsort:
    case Op::kEffect:
    case Op::kSelf: fail_nonlinear(name(p.op));
  }
}

/// Whether an op's transpose has its lanes where the op has; see Note [Origins].
bool keeps_domain(Op op) {
  return op == Op::kMap || op == Op::kGather || op == Op::kScatter || op == Op::kCond;
}

class Transposer {
 public:
  /// `values` has the params that are known, and is empty at those that are linear.
  Transposer(const Graph& graph, Arrays values)
      : graph_(graph),
        defined_by_(definitions(graph)),
        uses_(use_counts(graph)),
        linear_(each(values, [](const Array& x) { return !has_value(x); })),
        values_(std::move(values)),
        scheduled_(graph.equations.size()),
        cotangents_(each(graph.types, [](const Type& type) { return Cotangent(type); })) {
    values_.resize(graph.types.size());
    for (const Equation& equation : graph.equations) {
      const bool linear = contains(pick(linear_, equation.inputs), true);
      linear_.insert(linear_.end(), equation.outputs.size(), linear);
    }
  }

  Arrays run(const Arrays& sums, const Arrays& cts) {
    for (Var v = 0; v < graph_.num_params; ++v) cotangents_[v].add(sums[v]);
    for (int i = 0; i < count(cts); ++i) {
      if (linear_[graph_.results[i]]) cotangents_[graph_.results[i]].add(cts[i]);
    }
    std::for_each(graph_.equations.rbegin(), graph_.equations.rend(),
                  [&](const Equation& equation) { visit(equation); });
    return each(range(0, graph_.num_params), [&](Var v) { return cotangents_[v].take(); });
  }

 private:
  void visit(const Equation& equation) {
    const auto out = each(equation.outputs, [&](Var v) { return &cotangents_[v]; });
    if (std::all_of(out.begin(), out.end(), std::mem_fn(&Cotangent::is_zero))) return;
    compute(filter(equation.inputs, pick(linear_, equation.inputs), false));
    const SiteOverride site(site_of(equation));
    const OriginScope origin;
    origin->backward = true;
    if (origin->role == Role::kIdleWrite) origin->role = Role::kOwnIndex;
    if (!keeps_domain(equation.op)) origin->lanes.assign(origin->lanes.size(), {});
    const auto into =
        each(equation.inputs, [&](Var v) { return linear_[v] ? &cotangents_[v] : nullptr; });
    apply_rule(equation, {pick(values_, equation.inputs), into}, out);
    for (const Var v : equation.inputs) {
      if (equation.op == Op::kDot && linear_[v] && is_rounded_for_one_use(v))
        cotangents_[v].add(convert(cotangents_[v].take(), bf16));
    }
  }

  /// Whether it was computed in f32, and rounded to bf16 only to be a factor. That product's
  /// transpose is then its whole cotangent, and may be rounded likewise; see Note [Wide
  /// cotangents].
  bool is_rounded_for_one_use(Var v) const {
    const Equation* source = defined_by_[v];
    if (graph_.types[v].dtype != bf16 || uses_[v] != 1 || source == nullptr) return false;
    return source->op == Op::kReshape || source->op == Op::kTranspose
               ? is_rounded_for_one_use(source->inputs[0])
               : source->is(ScalarOp::kConvert) || source->op == Op::kRemat;
  }

  /// Records the equations that `pending` depend on and that have not been recorded yet.
  void compute(Vars pending) {
    std::vector<const Equation*> missing;
    while (!pending.empty()) {
      const Equation* equation = defined_by_[pending.back()];
      pending.pop_back();
      if (equation == nullptr || scheduled_[equation - graph_.equations.data()]) continue;
      scheduled_[equation - graph_.equations.data()] = true;
      missing.push_back(equation);
      pending.insert(pending.end(), equation->inputs.begin(), equation->inputs.end());
    }
    std::sort(missing.begin(), missing.end());
    for (const Equation* equation : missing) {
      const SiteOverride site(site_of(*equation));
      const Arrays out = ir::bind(*equation, pick(values_, equation->inputs));
      for (int i = 0; i < count(out); ++i) values_[equation->outputs[i]] = out[i];
    }
  }

  const Graph& graph_;
  std::vector<const Equation*> defined_by_;
  std::vector<int> uses_;
  Mask linear_;
  Arrays values_;
  Mask scheduled_;
  std::vector<Cotangent> cotangents_;
};

}  // namespace

Widths widths_of(const Arrays& cts) {
  return each(cts, [](const Array& ct) {
    return has_value(ct) ? std::optional(ct.dtype()) : std::nullopt;
  });
}

Arrays rounded(const Arrays& cts, const Types& types) {
  return each(range(0, count(cts)),
              [&](int i) { return convert(materialize(cts[i], types[i]), types[i].dtype); });
}

DerivativeGraph transpose(const GraphPtr& graph, const Mask& linear, const Widths& sums,
                          const Widths& results) {
  const Types params = graph->param_types();
  const Mask known = each(linear, std::logical_not());
  const Passed cts(join(sums, results), join(params, graph->result_types()));
  const auto compute = [&] {
    const OriginScope origin;
    origin->backward = true;
    DerivativeGraph result;
    result.graph =
        build_graph(join(filter(params, known), cts.types), [&](const Arrays& arguments) {
          const Arrays in = spread(arguments, join(known, cts.flags));
          const std::size_t n = params.size();
          const Arrays out =
              Transposer(*graph, sublist(in, 0, n)).run(sublist(in, n, 2 * n), sublist(in, 2 * n));
          result.nonzero = nonzero(out);
          return compact(out);
        });
    return result;
  };
  return memoize("transpose", *graph, compute, linear, cts.flags, cts.types);
}

Passed::Passed(const Widths& widths, const Types& all) {
  for (int i = 0; i < count(widths); ++i) {
    const std::optional<DType>& width = widths[i];
    flags.push_back(width.has_value());
    if (width) types.push_back({*width, all[i].shape});
  }
}

Arrays Passed::pack(const Arrays& cts) const {
  return rounded(filter(sublist(cts, 0, flags.size()), flags), types);
}

Mask Inputs::linear() const {
  return each(range(0, count(values)), [&](int i) { return is_linear(i); });
}

Types Inputs::types() const {
  return each(range(0, count(values)), [&](int i) { return type(i); });
}

Inputs Inputs::part(int begin, int end) const {
  return {sublist(values, begin, end), sublist(cotangents, begin, end)};
}

void Inputs::add(int i, const Array& ct) const {
  if (is_linear(i)) cotangents[i]->add(ct);
}

void Inputs::add(const Arrays& cts) const {
  for (int i = 0; i < count(cts); ++i) add(i, cts[i]);
}

Arrays Inputs::take_sums(const Mask& flags) const {
  // A sparse sum stays where it is, to be applied to what the body returns.
  return each(range(0, count(values)), [&](int i) {
    return flags[i] && !cotangents[i]->is_sparse() ? cotangents[i]->take() : Array();
  });
}

DerivativeGraph Pullback::transposed() const {
  return transpose(graph, each(nonzero(values), std::logical_not()), widths_of(sums),
                   widths_of(cts));
}

Arrays Pullback::run_inline() const {
  const DerivativeGraph body = transposed();
  return spread(inline_graph(*body.graph, arguments()), body.nonzero);
}

}  // namespace weft::transforms
