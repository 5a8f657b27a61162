#include "runtime/src/eager/varying_numbers.h"

#include <algorithm>
#include <mutex>

#include "ir/src/core/memo.h"
#include "transforms/src/custom/rebind.h"

namespace weft::runtime {

using namespace ir;

namespace {

/// Nothing is differentiated from here on, so a custom rule is only its function.
std::vector<GraphPtr> bodies_that_run(const Primitive& p) {
  return p.op == Op::kCustom ? sublist(p.bodies, 0, 1) : p.bodies;
}

/// A graph's constants, in the order in which they are met, and a hash of all else.
struct Outline {
  Fingerprint form;
  std::vector<Literal> constants;

  void add(const Graph& graph) {
    form.mix(graph.types);
    form.mix(graph.results);
    for (const Equation& equation : graph.equations) {
      if (equation.op == Op::kConstant) {
        constants.push_back(equation.as<ConstantAttrs>().value);
        continue;
      }
      form.mix(equation.outputs);
      form.mix(Primitive{equation.op, equation.attrs});
      form.mix(equation.inputs);
      for (const GraphPtr& body : bodies_that_run(equation)) add(*body);
    }
  }
};

/// What has been seen of one form.
struct History {
  std::vector<Literal> first;
  Mask varies = Mask(first.size());
  std::mutex mutex;
};

Arrays capturing(const Graph& graph, const Arrays& arguments, Mask::const_iterator& varies) {
  return rewrite(graph, arguments, [&](const Equation& equation, const Arrays& in) {
    if (equation.op == Op::kConstant && *varies++) {
      const Array number = allocate(graph.types[equation.outputs[0]]);
      store_literal(equation.as<ConstantAttrs>().value, data_of(number), 0);
      return Arrays{number};
    }
    const auto retrace = [&](const GraphPtr& body) {
      return ir::trace(body->param_types(),
                       [&](const Arrays& own) { return capturing(*body, own, varies); });
    };
    if (equation.op != Op::kCustom) return transforms::rebind(equation, in, retrace);
    return transforms::bind_with_bodies({Op::kCall}, {retrace(equation.bodies[0])}, in);
  });
}

}  // namespace

Traced with_varying_numbers_captured(const GraphPtr& graph) {
  Outline outline;
  outline.add(*graph);
  const auto history = memoize("varying numbers", Graph{.fingerprint = outline.form},
                               [&] { return std::make_shared<History>(outline.constants); });
  Mask varies;
  {
    const std::lock_guard lock(history->mutex);
    for (int i = 0; i < count(outline.constants); ++i) {
      if (!(outline.constants[i] == history->first[i])) history->varies[i] = true;
    }
    varies = history->varies;
  }
  if (!contains(varies, true)) return {graph, {}};
  auto next = varies.cbegin();
  return ir::trace(graph->param_types(),
                   [&](const Arrays& arguments) { return capturing(*graph, arguments, next); });
}

}  // namespace weft::runtime
