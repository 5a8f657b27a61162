#include "transforms/src/split/budget.h"

#include <limits>
#include <optional>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/memo.h"
#include "ir/src/trace/build.h"
#include "transforms/src/split/schedule.h"

namespace weft::transforms {

using namespace ir;

namespace {

constexpr int kChoices = static_cast<int>(kBudgetLevels.size());

struct Budget {
  std::int64_t bytes = 0;
  Location where;
};

std::int64_t budget_of(const Primitive& p) {
  return p.op == Op::kMap ? p.as<MapAttrs>().budget : 0;
}

std::optional<Budget> tightest_budget(const Graph& graph) {
  std::optional<Budget> tightest;
  const auto consider = [&](const std::optional<Budget>& budget) {
    if (budget && (!tightest || budget->bytes < tightest->bytes)) tightest = budget;
  };
  for (const Equation& equation : graph.equations) {
    if (budget_of(equation) > 0) consider(Budget{budget_of(equation), equation.where});
    for (const GraphPtr& body : equation.bodies) {
      consider(memoize("tightest_budget", *body, [&] { return tightest_budget(*body); }));
    }
  }
  return tightest;
}

}  // namespace

Array open_choice(std::int64_t budget) {
  return bind_one({Op::kMap, MapAttrs{.op = ScalarOp::kOpaque, .budget = budget}},
                  {constant(i32, kChoices - 1)});
}

bool has_budget(const Graph& graph) { return tightest_budget(graph).has_value(); }

std::int64_t allowed_scratch(const Graph& graph) {
  const std::optional<Budget> budget = tightest_budget(graph);
  return budget ? budget->bytes : std::numeric_limits<std::int64_t>::max();
}

GraphPtr with_choice(const GraphPtr& graph, int choice) {
  if (!has_budget(*graph)) return graph;
  const auto close = [&](const Equation& equation, const Arrays& in) {
    if (budget_of(equation) > 0) return Arrays{constant(i32, choice)};
    const auto bodies =
        each(equation.bodies, [&](const GraphPtr& body) { return with_choice(body, choice); });
    return ir::bind({equation.op, equation.attrs, bodies}, in);
  };
  const auto compute = [&] {
    return build_graph(graph->param_types(),
                       [&](const Arrays& in) { return rewrite(*graph, in, close); });
  };
  return memoize("with_choice", *graph, compute, choice);
}

int fitting_choice(const GraphPtr& graph, ScratchOf scratch_of) {
  const std::optional<Budget> budget = tightest_budget(*graph);
  if (!budget) return 0;
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for (int choice = 0; choice < kChoices; ++choice) {
    least = std::min(least, scratch_of(with_choice(graph, choice)));
    if (least <= budget->bytes) return choice;
  }
  const SiteOverride site({"scan", budget->where});
  fail(
      "the budget is ", budget->bytes, " bytes, but the program needs at least ", least, ".\n",
      "  Raise the budget to that, or shrink the batch, the carry or what lives outside the loop.");
}

GraphPtr fit_budgets(const GraphPtr& graph, ScratchOf scratch_of) {
  return with_choice(graph, fitting_choice(graph, scratch_of));
}

}  // namespace weft::transforms
