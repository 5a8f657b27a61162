#include "ir/src/trace/user_function.h"

#include <algorithm>
#include <utility>

#include "ir/src/array/placement.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"

namespace weft::ir {
namespace {

bool has_two_forms(const Array& x) { return is_scalar_number(x) && exact(x).dtype() != x.dtype(); }

/// A function is traced with both forms of each number as parameters, the exact ones last. Then one
/// of each pair is dropped.
class NumberParams {
 public:
  NumberParams(const Arrays& like, const Types& params) : like_(like), params_(params) {
    for (int i = 0; i < count(like); ++i) {
      if (has_two_forms(like[i]) && params[i] == like[i].type()) doubled_.push_back(i);
    }
  }

  Arrays exact_forms() const { return each(pick(like_, doubled_), exact); }

  Arrays stand_ins(const Arrays& in) const {
    Arrays result = sublist(in, 0, params_.size());
    for (int i = 0; i < count(like_); ++i) {
      if (!is_scalar_number(like_[i])) continue;
      const Number& number = *Value::number_of(like_[i]);
      const int k = position(doubled_, i);
      result[i] =
          Number::wrap({convert(in[i], number.settled.dtype()),
                        k < 0 ? in[i] : in[count(params_) + k], number.value, number.questions});
    }
    return result;
  }

  Traced with_one_form_each(Traced traced) const {
    if (doubled_.empty()) return traced;
    Graph graph = *traced.graph;
    const std::vector<int> uses = use_counts(graph);
    const int first = count(traced.captures);
    Vars params = range(0, first + count(params_));
    std::vector<Equation> settling;
    for (int k = 0; k < count(doubled_); ++k) {
      const Var digits = count(params) + k;
      if (uses[digits] == 0) continue;
      const Var plain = std::exchange(params[first + doubled_[k]], digits);
      const MapAttrs narrowing{ScalarOp::kConvert, graph.types[plain].dtype};
      settling.push_back({{Op::kMap, narrowing}, {digits}, {plain}, call_site().where, nullptr});
    }
    graph.equations = join(std::move(settling), graph.equations);
    return {finish(std::move(graph), params), std::move(traced.captures)};
  }

 private:
  const Arrays& like_;
  const Types& params_;
  std::vector<int> doubled_;  // positions of the parameters that have a second form
};

}  // namespace

Traced trace_like(const Arrays& like, const Types& params, ArrayFn f) {
  const NumberParams numbers(like, params);
  return numbers.with_one_form_each(
      trace(join(params, types_of(numbers.exact_forms())),
            [&](const Arrays& in) { return f(numbers.stand_ins(in)); }));
}

Arrays arguments_for(const Traced& traced, Arrays arguments) {
  for (int i = 0; i < count(arguments); ++i) {
    const DType wanted = traced.graph->types[count(traced.captures) + i].dtype;
    if (arguments[i].dtype() != wanted) arguments[i] = exact(arguments[i]);
  }
  return arguments;
}

Arrays inputs_for(const Traced& traced, const Arrays& arguments) {
  return join(traced.captures, arguments_for(traced, arguments));
}

void check_devices(const detail::FlatCall& call) {
  if (!is_tracing()) device_for(call, {});
}

Arrays call_user(detail::FlatCall& call, const Arrays& stand_ins) {
  const SiteOverride users_own;
  return call.call(stand_ins);
}

Traced trace_user(detail::FlatCall& call) { return trace_user(call, types_of(call.arguments)); }

Traced trace_user(detail::FlatCall& call, const Types& params) {
  check_devices(call);
  return trace_like(call.arguments, params, [&](const Arrays& in) { return call_user(call, in); });
}

Arrays ResultNumbers::to_outputs(const Arrays& leaves) {
  entries_.clear();
  Arrays outputs = leaves;
  for (int i = 0; i < count(leaves); ++i) {
    if (!is_scalar_number(leaves[i])) continue;
    entries_.push_back({i, has_two_forms(leaves[i]), Value::number_of(leaves[i])->chosen});
    if (entries_.back().has_extra_output) outputs.push_back(exact(leaves[i]));
  }
  return outputs;
}

Arrays ResultNumbers::to_leaves(Arrays outputs) const {
  const int num_leaves = count(outputs) - num_extra_outputs();
  int next = num_leaves;
  for (const auto& [leaf, has_extra_output, chosen] : entries_) {
    const Array& digits = outputs[has_extra_output ? next++ : leaf];
    outputs[leaf] = Number::wrap({.settled = outputs[leaf], .exact = digits, .chosen = chosen});
  }
  outputs.resize(num_leaves);
  return outputs;
}

int ResultNumbers::num_extra_outputs() const {
  return static_cast<int>(std::ranges::count_if(entries_, &Entry::has_extra_output));
}

Traced trace_user_readable(detail::FlatCall& call, ResultNumbers* results) {
  const Types params = types_of(call.arguments);
  const NumberParams numbers(call.arguments, params);
  return numbers.with_one_form_each(
      trace_readable(join(call.arguments, numbers.exact_forms()), [&](const Arrays& in) {
        const Arrays leaves = call_user(call, numbers.stand_ins(in));
        return results != nullptr ? results->to_outputs(leaves) : leaves;
      }));
}

}  // namespace weft::ir
