#include "ir/src/trace/evaluation.h"

#include <set>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/origin.h"

namespace weft::ir {

void Evaluation::assign(Var v, const Array& value) {
  if (v >= count(values_)) values_.resize(v + 1);
  values_[v] = value;
}

Array Evaluation::value_of(const Graph& graph, Var wanted, Run run) {
  values_.resize(graph.types.size());
  defined_by_.resize(graph.types.size());
  for (; num_equations_ < count(graph.equations); ++num_equations_) {
    for (const Var v : graph.equations[num_equations_].outputs) defined_by_[v] = num_equations_;
  }
  for (const int position : missing_for(graph, wanted)) {
    const Equation& equation = graph.equations[position];
    const SiteOverride site(site_of(equation));
    const Arrays outputs = run(equation, pick(values_, equation.inputs));
    for (int i = 0; i < count(outputs); ++i) values_[equation.outputs[i]] = outputs[i];
  }
  return values_[wanted];
}

std::vector<int> Evaluation::missing_for(const Graph& graph, Var wanted) const {
  std::set<int> missing;
  Vars pending = {wanted};
  while (!pending.empty()) {
    const Var v = pending.back();
    pending.pop_back();
    if (has_value(values_[v]) || !missing.insert(defined_by_[v]).second) continue;
    const Vars& inputs = graph.equations[defined_by_[v]].inputs;
    pending.insert(pending.end(), inputs.begin(), inputs.end());
  }
  return {missing.begin(), missing.end()};
}

}  // namespace weft::ir
