#include "backends/src/passes/dimensions.h"

#include <boost/pending/disjoint_sets.hpp>
#include <boost/property_map/vector_property_map.hpp>

namespace weft::backends {

/// Works on lists of axis numbers, one list for each value.
class Dimensions::Rules {
 public:
  Scope analyse(const Graph& graph) {
    Scope scope{&graph};
    for (const Type& type : graph.types) {
      const int first = num_axes_;
      scope.first_axis.push_back(first);
      for (int axis = 0; axis < type.rank(); ++axis) sets_.make_set(num_axes_++);
      values_.push_back(ir::range(first, first + type.rank()));
    }
    for (const Equation& equation : graph.equations) {
      scope.bodies.push_back(
          ir::each(equation.bodies, [&](const GraphPtr& body) { return analyse(*body); }));
      apply(equation, scope, scope.bodies.back());
    }
    return scope;
  }

  std::vector<int> dimension_of_each_axis() {
    return ir::each(ir::range(0, num_axes_), [&](int axis) { return sets_.find_set(axis); });
  }

  Mask mixed_dimensions(const std::vector<int>& dimension_of) const {
    Mask mixed(num_axes_);
    for (const int axis : mixed_) mixed[dimension_of[axis]] = true;
    // A value with the same dimension twice relates each entry to every other.
    for (const AxisList& value : values_) {
      const AxisList found = ir::pick(dimension_of, value);
      for (int i = 0; i < ir::count(found); ++i) {
        if (ir::position(found, found[i]) < i) mixed[found[i]] = true;
      }
    }
    return mixed;
  }

 private:
  using Values = std::vector<AxisList>;

  static Values axes(const Scope& scope, const Vars& vars) {
    return ir::each(vars, [&](Var v) {
      return ir::range(scope.first_axis[v], scope.first_axis[v] + scope.graph->types[v].rank());
    });
  }
  static Values params(const Scope& body) {
    return axes(body, ir::range(0, body.graph->num_params));
  }
  static Values results(const Scope& body) { return axes(body, body.graph->results); }

  void tie(int a, int b) { sets_.union_set(a, b); }
  template <class T>
  void tie(const std::vector<T>& a, const std::vector<T>& b) {
    for (std::size_t i = 0; i < a.size(); ++i) tie(a[i], b[i]);
  }

  void mix(int axis) { mixed_.push_back(axis); }
  template <class T>
  void mix(const std::vector<T>& list) {
    for (const T& item : list) mix(item);
  }

  void tie_all_but(int axis, const Values& in, const AxisList& out) {
    mix(out[axis]);
    for (const AxisList& x : in) {
      tie(ir::erased(x, axis), ir::erased(out, axis));
      mix(x[axis]);
    }
  }

  /// An axis survives if as many elements lie before it, and along it, on both sides.
  void reshape(const AxisList& in, const Shape& from, const AxisList& out, const Shape& to) {
    int i = 0;
    int j = 0;
    std::int64_t before_i = 1;
    std::int64_t before_j = 1;
    while (i < ir::count(in) || j < ir::count(out)) {
      const bool both = i < ir::count(in) && j < ir::count(out);
      if (both && before_i == before_j && from[i] == to[j]) {
        tie(in[i++], out[j++]);
      } else if (j == ir::count(out) || (both && before_i * from[i] <= before_j * to[j])) {
        before_i *= from[i];
        mix(in[i++]);
      } else {
        before_j *= to[j];
        mix(out[j++]);
      }
    }
  }

  void slice(const ir::SliceAttrs& attrs, const Shape& shape, const AxisList& in,
             const AxisList& out) {
    for (int axis = 0; axis < ir::count(in); ++axis) {
      if (attrs.sizes[axis] == shape[axis] && attrs.steps[axis] == 1) {
        tie(in[axis], out[axis]);
      } else {
        mix(AxisList{in[axis], out[axis]});
      }
    }
  }

  void dot(const ir::DotAttrs& attrs, const AxisList& a, const AxisList& b, const AxisList& out) {
    const AxisList left = ir::join(attrs.lhs_batch, attrs.lhs_contract);
    const AxisList right = ir::join(attrs.rhs_batch, attrs.rhs_contract);
    tie(ir::pick(a, left), ir::pick(b, right));
    tie(out, ir::join(ir::pick(a, attrs.lhs_batch), ir::pick(a, ir::other_axes(ir::count(a), left)),
                      ir::pick(b, ir::other_axes(ir::count(b), right))));
  }

  void index(const ir::IndexAttrs& attrs, const AxisList& operand, const Values& indices,
             const AxisList& windows) {
    const AxisList positions = ir::sublist(windows, 0, indices[0].size());
    for (const AxisList& each_index : indices) tie(each_index, positions);
    tie(ir::pick(operand, attrs.operand_batch), ir::pick(positions, attrs.index_batch));
    int next = ir::count(positions);
    for (const int axis : ir::other_axes(ir::count(operand), attrs.operand_batch)) {
      if (ir::contains(attrs.axes, axis)) {
        mix(AxisList{operand[axis], windows[next++]});
      } else {
        tie(operand[axis], windows[next++]);
      }
    }
  }

  /// The rows of the values from number `first` on.
  Values rows(Values values, int first) {
    for (int i = first; i < ir::count(values); ++i) {
      mix(values[i][0]);
      values[i] = ir::erased(values[i], 0);
    }
    return values;
  }

  void scan(const ir::ScanAttrs& attrs, const Scope& body, const Values& in, const Values& out) {
    const int first_x = attrs.num_consts + attrs.num_carry;
    tie(rows(in, first_x), params(body));
    tie(rows(out, attrs.num_carry), results(body));
    tie(ir::sublist(in, attrs.num_consts, first_x), out);
  }

  void apply(const Equation& equation, const Scope& scope, const std::vector<Scope>& bodies) {
    const Values in = axes(scope, equation.inputs);
    const Values out = axes(scope, equation.outputs);
    const auto shape = [&](Var v) -> const Shape& { return scope.graph->types[v].shape; };
    switch (equation.op) {
      case Op::kConstant: return;
      case Op::kMap: return tie(in, Values(in.size(), out[0]));
      case Op::kBroadcast:
        return tie(in[0], ir::pick(out[0], equation.as<ir::BroadcastAttrs>().axes));
      case Op::kReshape:
        return reshape(in[0], shape(equation.inputs[0]), out[0], shape(equation.outputs[0]));
      case Op::kTranspose:
        return tie(ir::pick(in[0], equation.as<ir::TransposeAttrs>().axes), out[0]);
      case Op::kSlice:
        return slice(equation.as<ir::SliceAttrs>(), shape(equation.inputs[0]), in[0], out[0]);
      case Op::kConcat:
      case Op::kArgsort: return tie_all_but(equation.as<ir::AxisAttrs>().axis, in, out[0]);
      case Op::kReduce: {
        const auto& [op, reduced, any_lane] = equation.as<ir::ReduceAttrs>();
        if (op != ScalarOp::kAdd && !any_lane) mix(ir::pick(in[0], reduced));
        return tie(ir::pick(in[0], ir::other_axes(ir::count(in[0]), reduced)), out[0]);
      }
      case Op::kDot: return dot(equation.as<ir::DotAttrs>(), in[0], in[1], out[0]);
      case Op::kGather:
        return index(equation.as<ir::IndexAttrs>(), in[0], ir::sublist(in, 1), out[0]);
      case Op::kScatter: {
        const auto& attrs = equation.as<ir::IndexAttrs>();
        if (!attrs.add) mix(ir::pick(in[2], ir::other_axes(ir::count(in[2]), attrs.index_batch)));
        tie(in[0], out[0]);
        return index(attrs, in[0], ir::sublist(in, 2), in[1]);
      }
      case Op::kScan: return scan(equation.as<ir::ScanAttrs>(), bodies[0], in, out);
      case Op::kWhile:
        for (const Scope& body : bodies) tie(in, params(body));
        tie(out, results(bodies[1]));
        return tie(out, ir::sublist(in, equation.as<ir::WhileAttrs>().num_consts));
      case Op::kCond:
        for (const Scope& body : bodies) {
          tie(ir::join(ir::sublist(in, 1), out), ir::join(params(body), results(body)));
        }
        return;
      case Op::kComposite:
        return tie(ir::join(in, out), ir::join(params(bodies[0]), results(bodies[0])));
      case Op::kIota:
      case Op::kAssociativeScan:
      case Op::kCall:
      case Op::kRemat:
      case Op::kCustom:
      case Op::kCollective:
      case Op::kSelf:
      case Op::kEffect:
      case Op::kExtension: return mix(ir::join(in, out));
    }
  }

  using Column = boost::vector_property_map<int>;
  boost::disjoint_sets<Column, Column> sets_{Column(), Column()};
  int num_axes_ = 0;
  AxisList mixed_;
  Values values_;
};

Dimensions::Dimensions(const Graph& graph) {
  Rules rules;
  root_ = rules.analyse(graph);
  dimension_of_ = rules.dimension_of_each_axis();
  mixed_ = rules.mixed_dimensions(dimension_of_);
}

int Dimensions::axis_of(const Scope& scope, Var v, int dimension) const {
  for (int axis = 0; axis < scope.graph->types[v].rank(); ++axis) {
    if (of(scope, v, axis) == dimension) return axis;
  }
  return -1;
}

}  // namespace weft::backends
