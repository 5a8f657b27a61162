// One example's gradient of a weight matrix is the outer product of two vectors. Its norm is the
// product of theirs, which takes time for the vectors' elements and not for the matrix's.
//
// Only f32 is rewritten, since f64 then holds every square and product without leaving its range.
#include <algorithm>
#include <optional>

#include "backends/src/machine/work.h"
#include "backends/src/passes/passes.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

/// For each entry of the batch, the sum of an outer product's squares or its largest magnitude.
struct Norm {
  ScalarOp op;
  const Equation* product = nullptr;
  Var weight = -1;  // a broadcast by which it was multiplied first, with one number for each entry
};

class Finder {
 public:
  Finder(const Graph& graph, const Definitions& definitions)
      : graph_(graph), definitions_(definitions) {}

  std::optional<Norm> find(const Equation& e) const {
    if (e.op != Op::kDot && e.op != Op::kReduce) return std::nullopt;
    const Shape& batch = graph_.types[e.outputs[0]].shape;
    const AxisList own = ir::range(0, graph_.types[e.inputs[0]].rank());
    const auto is_per_entry = [&](const AxisList& axes) {
      return own.size() > batch.size() && axes == ir::sublist(own, batch.size());
    };
    if (e.op == Op::kDot) {
      const auto& attrs = e.as<ir::DotAttrs>();
      const bool is_square = e.inputs[0] == e.inputs[1] && attrs.lhs_batch == attrs.rhs_batch &&
                             std::ranges::is_sorted(attrs.lhs_batch) &&
                             attrs.lhs_batch.size() == batch.size() &&
                             is_per_entry(attrs.lhs_contract) && is_per_entry(attrs.rhs_contract);
      return is_square ? trace_back({ScalarOp::kAdd}, e.inputs[0], batch) : std::nullopt;
    }
    const auto& [op, axes, any_lane] = e.as<ir::ReduceAttrs>();
    const Equation* term = definitions_[e.inputs[0]];
    if (term == nullptr || !is_per_entry(axes)) return std::nullopt;
    const bool is_norm = op == ScalarOp::kAdd
                             ? term->is(ScalarOp::kMul) && term->inputs[0] == term->inputs[1]
                             : op == ScalarOp::kMax && term->is(ScalarOp::kAbs);
    return is_norm ? trace_back({op}, term->inputs[0], batch) : std::nullopt;
  }

 private:
  std::optional<Norm> trace_back(Norm norm, Var v, const Shape& batch) const {
    const auto is_weight = [&](Var w) {
      const Equation* e = definitions_[w];
      return e != nullptr && e->op == Op::kBroadcast &&
             std::ranges::all_of(e->as<ir::BroadcastAttrs>().axes,
                                 [&](int axis) { return axis < ir::count(batch); });
    };
    for (const Equation* e = definitions_[v]; e != nullptr; e = definitions_[v]) {
      const Shape& shape = graph_.types[v].shape;
      if (shape.size() < batch.size() || ir::sublist(shape, 0, batch.size()) != batch) break;
      if (e->op == Op::kDot && is_large_outer_product(*e, batch)) {
        norm.product = e;
        return norm;
      }
      if (e->is(ScalarOp::kMul) && norm.op == ScalarOp::kAdd && norm.weight < 0) {
        const int side = is_weight(e->inputs[0]) ? 0 : 1;
        if (!is_weight(e->inputs[side])) break;
        norm.weight = e->inputs[side];
        v = e->inputs[1 - side];
      } else if (e->op == Op::kReshape || e->is(ScalarOp::kAbs) || widens(graph_, *e)) {
        v = e->inputs[0];
      } else {
        break;
      }
    }
    return std::nullopt;
  }

  bool is_large_outer_product(const Equation& dot, const Shape& batch) const {
    const auto& attrs = dot.as<ir::DotAttrs>();
    return attrs.lhs_contract.empty() && attrs.lhs_batch.size() == batch.size() &&
           graph_.types[dot.outputs[0]].dtype == f32 &&
           least_reuse(graph_, dot) >= 2 * ir::kClearGain;
  }

  const Graph& graph_;
  const Definitions& definitions_;
};

/// In f64, and without its weight.
Array from_factors(ScalarOp op, const Equation& product, const Arrays& values) {
  const auto& attrs = product.as<ir::DotAttrs>();
  const auto of_factor = [&](int side, ScalarOp by) {
    const Array& factor = values[product.inputs[side]];
    const AxisList& batch = side == 0 ? attrs.lhs_batch : attrs.rhs_batch;
    const AxisList order = ir::join(batch, ir::other_axes(factor.rank(), batch));
    const Array x = ir::convert(ir::transpose(factor, order), f64);
    const Array terms =
        by == ScalarOp::kAdd ? ir::map(ScalarOp::kMul, {x, x}) : ir::map(ScalarOp::kAbs, {x});
    return ir::reduce(by, terms, ir::range(ir::count(batch), x.rank()));
  };
  const Arrays norms = {of_factor(0, op), of_factor(1, op)};
  if (attrs.zero_wins) return ir::map(ScalarOp::kScale, norms);
  // Otherwise a zero in one factor and an infinity in the other make a NaN.
  Array total = ir::map(ScalarOp::kMul, norms);
  for (const int side : {0, 1}) {
    const Array met = ir::map(ScalarOp::kMul, {of_factor(side, ScalarOp::kMin), norms[1 - side]});
    total = ir::map(ScalarOp::kSelect, {ir::map(ScalarOp::kEqual, {met, met}), total, met});
  }
  return total;
}

Array compute(const Norm& norm, const Arrays& values, const Type& result) {
  const Array largest =
      ir::convert(ir::convert(from_factors(ScalarOp::kMax, *norm.product, values), f32), f64);
  if (norm.op == ScalarOp::kMax) return ir::convert(largest, result.dtype);
  Array total = from_factors(ScalarOp::kAdd, *norm.product, values);
  if (norm.weight >= 0 || result.dtype != f32) {
    // The product itself is in f32. If that overflows or vanishes, the sum must show it.
    const Array is_lost =
        ir::map(ScalarOp::kEqual, {largest, ir::map(ScalarOp::kAdd, {largest, largest})});
    total = ir::map(ScalarOp::kSelect, {is_lost, largest, total});
  }
  if (norm.weight >= 0) {
    Array weight = values[norm.weight];
    for (int axis = result.rank(); axis < weight.rank(); ++axis)
      weight = ir::slice_axis(weight, axis, 0, 1);
    weight = ir::convert(ir::reshape(weight, result.shape), f64);
    total = ir::map(ScalarOp::kMul, {ir::map(ScalarOp::kMul, {total, weight}), weight});
  }
  return ir::convert(total, result.dtype);
}

}  // namespace

GraphPtr factor_norms(const GraphPtr& graph) {
  return replace_matches(
      graph, [](const Graph& around, const Definitions& definitions, const Equation& e) -> Remake {
        const std::optional<Norm> norm = Finder(around, definitions).find(e);
        if (!norm) return nullptr;
        return [norm = *norm, result = around.types[e.outputs[0]]](const Arrays& values) {
          return compute(norm, values, result);
        };
      });
}

}  // namespace weft::backends
