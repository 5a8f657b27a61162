#include "ir/src/core/verify.h"

#include <atomic>

#include "ir/src/core/diagnostics.h"

namespace weft::ir {
namespace {

std::atomic<bool> verifying = false;

void check_defined(const Vars& vars, Var defined) {
  for (const Var v : vars) {
    if (v < 0 || v >= defined) fail("%", v, " is used before it is defined.");
  }
}

}  // namespace

void verify(const Graph& graph) {
  Var defined = graph.num_params;
  for (const Equation& equation : graph.equations) {
    const SiteOverride site({"verify", equation.where});
    check_defined(equation.inputs, defined);
    for (const Var v : equation.outputs) {
      if (v != defined++ || v >= count(graph.types)) fail("%", v, " is defined out of order.");
    }
    const Types expected = infer(equation, pick(graph.types, equation.inputs));
    const Types declared = pick(graph.types, equation.outputs);
    if (expected != declared) fail(name(equation.op), " gives ", expected, ", not ", declared, ".");
  }
  const SiteOverride site({"verify", {}});
  check_defined(graph.results, defined);
}

void verify_every_graph(bool on) { verifying = on; }
bool verifying_every_graph() { return verifying; }

}  // namespace weft::ir
