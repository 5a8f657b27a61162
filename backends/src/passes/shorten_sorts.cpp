// The greatest k elements of a row lie in the k groups of neighbours that have the greatest maxima.
// So one pass finds the maxima, and only they and then those groups are sorted. Groups keep their
// order, and so do ties.

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>

#include "backends/src/passes/chunks.h"
#include "backends/src/passes/expand.h"
#include "backends/src/passes/rows.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/analysis/holds.h"
#include "ir/src/ops/ops.h"
#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

Array argsort_rows(const Array& x) {
  return ir::bind_one({Op::kArgsort, ir::AxisAttrs{x.rank() - 1}}, {x});
}

/// With shorter groups, three sorts are no less work than one.
bool is_worth_selecting(std::int64_t length, std::int64_t k, const SerialLimits& limits) {
  return length > limits.comparisons && k > 0 && length / k >= ir::kClearGain * ir::kClearGain;
}

/// The last `k` ranks of each row's argsort.
Array last_ranks(const Array& keys, std::int64_t k, const SerialLimits& limits) {
  const int last = keys.rank() - 1;
  const std::int64_t length = keys.shape()[last];
  if (!is_worth_selecting(length, k, limits))
    return ir::slice_axis(argsort_rows(keys), last, length - k, k);
  const auto size = static_cast<std::int64_t>(std::sqrt(length / k));
  const std::int64_t groups = ceil_div(length, size), padding = groups * size - length;
  const Shape rows = ir::erased(keys.shape(), last);
  const Array least = ir::constant(ir::lowest(keys.dtype()));
  const Array grouped = ir::reshape(
      padding == 0
          ? keys
          : ir::concat({ir::broadcast(least, ir::join(rows, Shape{padding}), {}), keys}, last),
      ir::join(rows, Shape{groups, size}));
  Array chosen = last_ranks(ir::reduce(ScalarOp::kMax, grouped, {last + 1}), k, limits);
  chosen = take_in_rows(chosen, argsort_rows(chosen));
  const Array candidates =
      ir::reshape(take_in_rows(grouped, chosen), ir::join(rows, Shape{k * size}));
  const Array best = last_ranks(candidates, k, limits);
  return take_in_rows(chosen, floor_divide(best, size)) * size + remainder(best, size) - padding;
}

/// The ranks from `begin` to `end`, which is the last; or else `begin` is the first.
Array some_ranks(const Array& x, int axis, Ranks ranks, const SerialLimits& limits) {
  const int last = x.rank() - 1;
  const std::int64_t length = x.shape()[axis], k = ranks.end - ranks.begin;
  const Array keys = sort_keys(ir::move_axis(x, axis, last));
  const auto flipped = [&](const Array& y) {
    return ir::slice_axis(y, last, y.shape()[last] - 1, y.shape()[last], -1);
  };
  return ir::move_axis(ranks.end == length
                           ? last_ranks(keys, k, limits)
                           : length - 1 - flipped(last_ranks(flipped(~keys), k, limits)),
                       last, axis);
}

}  // namespace

Ranks ranks_read(const std::vector<const Equation*>& users, int axis, std::int64_t length) {
  Ranks ranks{length, 0};
  for (const Equation* user : users) {
    if (user->op != Op::kSlice) return {0, length};
    const auto& [starts, sizes, steps] = user->as<ir::SliceAttrs>();
    if (sizes[axis] == 0) continue;
    const std::int64_t last = starts[axis] + (sizes[axis] - 1) * steps[axis];
    ranks = {std::min({ranks.begin, starts[axis], last}),
             std::max({ranks.end, starts[axis] + 1, last + 1})};
  }
  return ranks;
}

GraphPtr shorten_sorts(const GraphPtr& graph, const SerialLimits& limits) {
  if (!ir::holds(*graph, Op::kArgsort)) return graph;
  absl::flat_hash_map<Var, std::vector<const Equation*>> users;
  for (const Equation& equation : graph->equations) {
    for (const Var v : equation.inputs) users[v].push_back(&equation);
  }
  absl::flat_hash_map<Var, std::pair<int, std::int64_t>> first_known;  // axis and rank
  const auto rule = [&](const Equation& equation, const Arrays& in) {
    if (equation.op == Op::kSlice && first_known.contains(equation.inputs[0])) {
      const auto [axis, first] = first_known.at(equation.inputs[0]);
      ir::SliceAttrs slice = equation.as<ir::SliceAttrs>();
      slice.starts[axis] = slice.sizes[axis] == 0 ? 0 : slice.starts[axis] - first;
      return Arrays{ir::slice(in[0], slice)};
    }
    const auto in_body = [&](const GraphPtr& body) { return shorten_sorts(body, limits); };
    if (equation.op != Op::kArgsort || ir::contains(graph->results, equation.outputs[0]) ||
        in[0].size() == 0 || !can_chunk({in[0].type()})) {
      return ir::bind(with_bodies(equation, in_body), in);
    }
    const int axis = equation.as<ir::AxisAttrs>().axis;
    const std::int64_t length = in[0].shape()[axis];
    Ranks ranks = ranks_read(users[equation.outputs[0]], axis, length);
    ranks = ranks.end < length - ranks.begin ? Ranks{0, ranks.end} : Ranks{ranks.begin, length};
    if (!is_worth_selecting(length, ranks.end - ranks.begin, limits) || length > INT32_MAX / 2)
      return ir::bind(equation, in);
    first_known[equation.outputs[0]] = {axis, ranks.begin};
    return Arrays{some_ranks(in[0], axis, ranks, limits)};
  };
  return ir::build_graph(graph->param_types(), [&](const Arrays& arguments) {
    return ir::rewrite(*graph, arguments, rule);
  });
}

}  // namespace weft::backends
