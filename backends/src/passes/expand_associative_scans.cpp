// Combining from left to right does half the work of a tree and reads memory once, in order. Its
// one weakness is that a long floating sum drifts, so such sums are carried in f64.
#include <algorithm>
#include <optional>

#include "backends/src/passes/expand.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/build.h"

namespace weft::backends {
namespace {

using ir::Arrays;
using ir::Op;
using ir::ScalarOp;

/// One of the arrays being scanned.
struct Component {
  /// Set if it is combined by just this op of its own two values, and the op has an identity.
  std::optional<ScalarOp> op;
  Type type;  // of one element

  bool is_float_sum() const { return op == ScalarOp::kAdd && ir::is_float(type.dtype); }
  DType carried_as() const { return is_float_sum() ? f64 : type.dtype; }
};

std::vector<Component> components_of(const ir::Graph& combine, int num_consts) {
  const auto definitions = ir::definitions(combine);
  const int size = ir::count(combine.results);
  return ir::each(ir::range(0, size), [&](int k) {
    Component component{std::nullopt, combine.types[combine.results[k]]};
    const ir::Equation* equation = definitions[combine.results[k]];
    const ir::Vars own_values = {num_consts + k, num_consts + size + k};
    if (equation == nullptr || ir::is_complex(component.type.dtype) ||
        !std::ranges::is_permutation(equation->inputs, own_values)) {
      return component;
    }
    for (const ScalarOp op : {ScalarOp::kAdd, ScalarOp::kMul, ScalarOp::kMax, ScalarOp::kMin}) {
      if (equation->is(op)) component.op = op;
    }
    return component;
  });
}

/// Only -0 leaves every float as it is when added: +0 would turn -0 into +0.
Array identity(const Component& component, ScalarOp op) {
  const ir::Literal value = component.is_float_sum() ? ir::make_literal(f64, -0.0)
                                                     : ir::identity_of(op, component.type.dtype);
  return ir::broadcast(ir::constant(value), component.type.shape, {});
}

class SequentialScan {
 public:
  SequentialScan(const ir::Primitive& scan, const Arrays& inputs)
      : attrs_(scan.as<ir::AssociativeScanAttrs>()),
        combine_(scan.bodies[0]),
        consts_(ir::sublist(inputs, 0, attrs_.num_consts)),
        xs_(ir::sublist(inputs, attrs_.num_consts)),
        components_(components_of(*combine_, attrs_.num_consts)) {}

  Arrays run() const {
    if (xs_[0].shape()[0] <= 1) return xs_;
    Arrays identities;
    for (const Component& component : components_) {
      if (!component.op) return run_from_first_element();
      identities.push_back(identity(component, *component.op));
    }
    return running_combinations(identities, xs_);
  }

 private:
  /// Costs a concatenation, which a start from the identities does not.
  Arrays run_from_first_element() const {
    const std::int64_t others = xs_[0].shape()[0] - 1;
    Arrays firsts, carry, rest;
    for (int k = 0; k < ir::count(xs_); ++k) {
      firsts.push_back(ir::slice_axis(xs_[k], 0, attrs_.reverse ? others : 0, 1));
      rest.push_back(ir::slice_axis(xs_[k], 0, attrs_.reverse ? 0 : 1, others));
      carry.push_back(ir::convert(ir::reshape(firsts[k], components_[k].type.shape),
                                  components_[k].carried_as()));
    }
    const Arrays ys = running_combinations(carry, rest);
    return ir::each(ir::range(0, ir::count(ys)), [&](int k) {
      return ir::concat(attrs_.reverse ? Arrays{ys[k], firsts[k]} : Arrays{firsts[k], ys[k]}, 0);
    });
  }

  Arrays running_combinations(const Arrays& start, const Arrays& xs) const {
    const auto step = [&](const Arrays& in) {
      const Arrays carry = advance(ir::sublist(in, 0, xs.size()), ir::sublist(in, xs.size()));
      return ir::join(carry, as_elements(carry));
    };
    return ir::sublist(ir::scan(xs[0].shape()[0], start, xs, step, attrs_.reverse), xs.size());
  }

  Arrays advance(const Arrays& carry, const Arrays& next) const {
    Arrays result = ir::inline_graph(*combine_, ir::join(consts_, as_elements(carry), next));
    for (int k = 0; k < ir::count(carry); ++k) {
      if (!components_[k].is_float_sum()) continue;
      result[k] = ir::map(ScalarOp::kAdd, {carry[k], ir::convert(next[k], f64)});
    }
    return result;
  }

  Arrays as_elements(const Arrays& carry) const {
    return ir::each(ir::range(0, ir::count(carry)),
                    [&](int k) { return ir::convert(carry[k], components_[k].type.dtype); });
  }

  ir::AssociativeScanAttrs attrs_;
  ir::GraphPtr combine_;
  Arrays consts_;
  Arrays xs_;
  std::vector<Component> components_;
};

}  // namespace

ir::GraphPtr expand_associative_scans(const ir::GraphPtr& graph) {
  return replace_op(graph, Op::kAssociativeScan, [](const ir::Primitive& scan, const Arrays& in) {
    return SequentialScan(scan, in).run();
  });
}

}  // namespace weft::backends
