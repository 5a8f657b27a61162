// Each collective is sent as soon as its operand is there, in a dtype that MPI and NCCL both reduce
// as weft does. Small ones wait for company, until one of their results is needed.
#include <algorithm>
#include <utility>

#include "backends/src/passes/passes.h"
#include "ir/src/analysis/holds.h"
#include "ir/src/analysis/order.h"
#include "ir/src/core/origin.h"
#include "ir/src/trace/accumulation.h"
#include "ir/src/trace/build.h"
#include "transforms/src/custom/rebind.h"
#include "transforms/src/simplify/simplify.h"

namespace weft::backends {
namespace {

using ir::CollectiveAttrs;
using Kind = CollectiveAttrs::Kind;

/// Copying this much into a shared message takes as long as a network's latency, some 20 us.
constexpr std::int64_t kTravelsAlone = 256 << 10;
/// The latency of one of these is a few percent of its time, at 10 GB/s.
constexpr std::int64_t kFullMessage = 4 << 20;

bool is_extreme(Kind kind) { return kind == Kind::kMax || kind == Kind::kMin; }

/// Its own inverse, between a float's bits and a signed integer in the order of the floats.
Array flip_negatives(const Array& bits) {
  const auto repeated = [&](const ir::Literal& value) {
    return ir::broadcast(ir::constant(value), bits.shape(), {});
  };
  const Array is_negative = ir::map(ScalarOp::kLess, {bits, ir::filled(bits.type(), 0)});
  return ir::map(
      ScalarOp::kSelect,
      {is_negative, ir::map(ScalarOp::kXor, {bits, repeated(ir::highest(bits.dtype()))}), bits});
}

Array flip_top_bit(const Array& bits) {
  return ir::map(ScalarOp::kXor,
                 {bits, ir::broadcast(ir::constant(ir::lowest(i64)), bits.shape(), {})});
}

/// Neither library promises to keep NaN in a maximum, so extremes travel as signed integers.
Array encoded(Kind kind, const Array& x) {
  const DType dtype = x.dtype();
  if (kind == Kind::kSum || kind == Kind::kScatter)
    return ir::convert(x, ir::sort_key_dtype(dtype));
  if (!is_extreme(kind)) return x;
  if (dtype == u64) return flip_top_bit(ir::bitcast(x, i64));
  const DType key = dtype == f64 || dtype == i64 || dtype == u32 ? i64 : i32;
  if (!ir::is_float(dtype)) return ir::convert(x, key);
  const Array beyond =
      ir::constant(kind == Kind::kMax ? ir::highest(key) : ir::lowest(key));  // both are NaNs
  return ir::map(ScalarOp::kSelect,
                 {ir::map(ScalarOp::kNotEqual, {x, x}), ir::broadcast(beyond, x.shape(), {}),
                  flip_negatives(ir::bitcast(ir::accumulable(x), key))});
}

Array decoded(Kind kind, const Array& y, DType dtype) {
  if (is_extreme(kind) && dtype == u64) return ir::bitcast(flip_top_bit(y), u64);
  if (!is_extreme(kind) || !ir::is_float(dtype)) return ir::convert(y, dtype);
  return ir::convert(ir::bitcast(flip_negatives(y), ir::accumulator(dtype)), dtype);
}

/// Collectives that can travel together, and the encoded operand of each.
struct Bundle {
  std::vector<const Equation*> members;
  Arrays operands;
  std::int64_t bytes = 0;

  const CollectiveAttrs& attrs() const { return members[0]->as<CollectiveAttrs>(); }
  bool suits(const CollectiveAttrs& other, const Array& operand) const {
    return other.kind == attrs().kind && other.axis.ranks == attrs().axis.ranks &&
           other.sources == attrs().sources && operand.dtype() == operands[0].dtype();
  }
};

/// The collectives, and the elementwise work and views that nothing else uses.
ir::Mask leads_to_messages(const Graph& graph) {
  ir::Mask urgent(graph.equations.size());
  std::vector<int> other_uses = ir::use_counts(graph);
  for (int i = ir::count(urgent) - 1; i >= 0; --i) {
    const Equation& equation = graph.equations[i];
    const bool is_light = equation.op <= Op::kConcat;
    urgent[i] = equation.op == Op::kCollective ||
                (is_light && other_uses[equation.outputs[0]] == 0) ||
                equation.op == Op::kConstant || equation.op == Op::kBroadcast;
    for (const Var v : equation.inputs) other_uses[v] -= urgent[i] ? 1 : 0;
  }
  return urgent;
}

class Scheduler {
 public:
  Scheduler(const Graph& graph, Arrays arguments) : graph_(graph), values_(std::move(arguments)) {
    values_.resize(graph.types.size());
  }

  Arrays run() {
    const ir::Mask urgent = leads_to_messages(graph_);
    const auto is_urgent = [&](const Equation& equation) -> bool {
      return urgent[&equation - graph_.equations.data()];
    };
    for (const Equation* equation : ir::readers_first(graph_, is_urgent)) {
      const Arrays in = arrived(equation->inputs);
      const ir::SiteOverride site(ir::site_of(*equation));
      if (equation->op == Op::kCollective) {
        add(*equation, in[0]);
        continue;
      }
      const Arrays out = !ir::holds(*equation, Op::kCollective)
                             ? ir::bind(*equation, in)
                             : transforms::rebind(*equation, in, [](const GraphPtr& body) {
                                 return ir::Traced{schedule(body), {}};
                               });
      for (int i = 0; i < ir::count(out); ++i) values_[equation->outputs[i]] = out[i];
    }
    return arrived(graph_.results);
  }

  static GraphPtr schedule(const GraphPtr& graph) {
    return ir::build_graph(graph->param_types(),
                           [&](const Arrays& in) { return Scheduler(*graph, in).run(); });
  }

 private:
  Arrays arrived(const ir::Vars& wanted) {
    if (!std::ranges::all_of(ir::pick(values_, wanted), ir::has_value)) {
      for (const Bundle& bundle : std::exchange(waiting_, {})) send(bundle);
    }
    return ir::pick(values_, wanted);
  }

  void add(const Equation& equation, const Array& x) {
    const auto& attrs = equation.as<CollectiveAttrs>();
    const Array operand = encoded(attrs.kind, x);
    const std::int64_t bytes = operand.type().bytes();
    if (bytes >= kTravelsAlone) return send({{&equation}, {operand}});
    auto bundle = std::ranges::find_if(
        waiting_, [&](const Bundle& open) { return open.suits(attrs, operand); });
    if (bundle == waiting_.end()) bundle = waiting_.emplace(bundle);
    bundle->members.push_back(&equation);
    bundle->operands.push_back(operand);
    bundle->bytes += bytes;
    if (bundle->bytes < kFullMessage) return;
    send(*bundle);
    waiting_.erase(bundle);
  }

  void send(const Bundle& bundle) {
    const ir::SiteOverride site(ir::site_of(*bundle.members[0]));
    CollectiveAttrs attrs = bundle.attrs();
    attrs.ordered = true;
    const auto flat = [&](const Array& x) {
      return ir::reshape(
          x, attrs.takes_rows() ? Shape{attrs.size, x.size() / attrs.size} : Shape{x.size()});
    };
    const bool is_alone = bundle.members.size() == 1;
    const Arrays parts = is_alone ? bundle.operands : ir::each(bundle.operands, flat);
    const Array all = ir::bind_one({Op::kCollective, attrs},
                                   {is_alone ? parts[0] : ir::concat(parts, parts[0].rank() - 1)});
    std::int64_t start = 0;
    for (int i = 0; i < ir::count(parts); ++i) {
      const Var result = bundle.members[i]->outputs[0];
      const std::int64_t length = is_alone ? 0 : parts[i].shape().back();
      const Array own = is_alone ? all
                                 : ir::slice_axis(all, all.rank() - 1,
                                                  std::exchange(start, start + length), length);
      values_[result] = decoded(attrs.kind, ir::reshape(own, graph_.types[result].shape),
                                graph_.types[result].dtype);
    }
  }

  const Graph& graph_;
  Arrays values_;
  std::vector<Bundle> waiting_;
};

/// Leaves only real collectives that must travel: not those of one rank or of no elements, and not
/// the count of the ranks.
GraphPtr without_needless(const GraphPtr& graph) {
  const std::vector<const Equation*> made_by = ir::definitions(*graph);
  const auto rule = [&](const Equation& equation, const Arrays& in) -> Arrays {
    if (!ir::holds(equation, Op::kCollective)) return ir::bind(equation, in);
    if (equation.op != Op::kCollective)
      return transforms::rebind(equation, in, [](const GraphPtr& body) {
        return ir::Traced{without_needless(body), {}};
      });
    const auto& attrs = equation.as<CollectiveAttrs>();
    const Type& type = graph->types[equation.outputs[0]];
    const bool sends_nothing = attrs.kind == Kind::kPermute && std::ranges::max(attrs.sources) < 0;
    if (type.size() == 0 || sends_nothing) return {ir::filled(type, 0)};
    if (attrs.size == 1) return {ir::reshape(in[0], type.shape)};
    const Equation* source = made_by[equation.inputs[0]];
    if (attrs.kind == Kind::kSum && ir::is_integer(type.dtype) && source != nullptr &&
        source->op == Op::kConstant)
      return {ir::map(ScalarOp::kMul, {in[0], ir::constant(type.dtype, attrs.size)})};
    if (!ir::is_complex(type.dtype)) return ir::bind(equation, in);
    const auto part = [&](ScalarOp op) { return ir::bind_one(equation, {ir::map(op, in)}); };
    return {ir::map(ScalarOp::kComplex, {part(ScalarOp::kReal), part(ScalarOp::kImag)})};
  };
  return ir::build_graph(graph->param_types(),
                         [&](const Arrays& in) { return ir::rewrite(*graph, in, rule); });
}

}  // namespace

GraphPtr form_messages(const GraphPtr& graph) {
  if (!ir::holds(*graph, Op::kCollective)) return graph;
  const GraphPtr needed = transforms::simplify(without_needless(transforms::simplify(graph)));
  return Scheduler::schedule(transforms::simplify(sum_rows_as_made(needed, kTravelsAlone)));
}

}  // namespace weft::backends
