// The splitting rule for associative_scan. The known half is still one, and so is a linear half
// that only adds. Any other linear half runs in order, which leaves transposition nothing new to
// know; see Note [Pullbacks of associative scans].
#include "ir/src/analysis/holds.h"
#include "ir/src/analysis/subgraph.h"
#include "ir/src/trace/accumulation.h"
#include "transforms/src/split/rules.h"
#include "transforms/src/transpose/transpose.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// Whether a linear combining function just adds its operands, leaf by leaf.
bool is_sum(const Graph& combine) {
  const int n = count(combine.results);
  const auto defined_by = definitions(combine);
  for (int i = 0; i < n; ++i) {
    const Equation* equation = defined_by[combine.results[i]];
    if (equation == nullptr || !equation->is(ScalarOp::kAdd) ||
        (equation->inputs != Vars{i, n + i} && equation->inputs != Vars{n + i, i})) {
      return false;
    }
  }
  return combine.num_params == 2 * n;
}

/// A scan's step that gives its next carry twice, the second time as its ys. The carry is an
/// accumulator for so many `steps`.
GraphPtr carrying_wide(const GraphPtr& combine, int num_consts, std::int64_t steps) {
  const GraphPtr wide = accumulating(combine, steps);
  const Types ys = combine->result_types();
  Types params = combine->param_types();
  std::ranges::copy(wide->result_types(), params.begin() + num_consts);
  return build_graph(params, [&](const Arrays& in) {
    Arrays out =
        inline_graph(*wide, each(in, [&](const Array& x) { return accumulable(x, steps); }));
    for (int i = 0; i < count(ys); ++i) out.push_back(convert(out[i], ys[i].dtype));
    return out;
  });
}

/// Given the known results `ys` of an associative scan, its linear ones follow a recurrence:
/// dy[t] = combine(y[t - 1], dy[t - 1], x[t], dx[t]). This runs it as an ordinary scan, whose known
/// operands are views of `ys` and of the inputs.
Arrays run_recurrence(const Primitive& loop, const Staged& in, const Mask& linear,
                      const Arrays& ys) {
  const auto [num_consts, reverse] = loop.as<AssociativeScanAttrs>();
  const Arrays xs = sublist(in.values, num_consts);
  const std::int64_t steps = xs[0].shape()[0] - 1;
  const auto earlier = [&, first = reverse ? 1 : 0](const Array& x) {
    return slice_axis(x, 0, first, steps);
  };
  const auto later = [&, first = reverse ? 0 : 1](const Array& x) {
    return slice_axis(x, 0, first, steps);
  };
  const Arrays ends = each(filter(xs, linear), [&, at = reverse ? steps : 0](const Array& x) {
    return slice_axis(x, 0, at, 1);
  });
  const Arrays init = each(ends, [&](const Array& x) {
    return accumulable(ir::reshape(x, erased(x.shape(), 0)), steps);
  });
  const Arrays inputs =
      join(sublist(in.values, 0, num_consts), init, each(ys, earlier), each(xs, later));

  const Graph& combine = *loop.bodies[0];
  const Vars so_far = range(num_consts, count(in.values));
  const Vars params =
      join(range(0, num_consts), filter(so_far, linear), filter(so_far, linear, false),
           range(count(in.values), combine.num_params));
  const GraphPtr step = subgraph(combine, params, filter(combine.results, linear));
  const Primitive scan{Op::kScan,
                       ScanAttrs{steps, num_consts, count(init), reverse},
                       {carrying_wide(step, num_consts, steps)}};
  const Stages stages = join(sublist(in.stages, 0, num_consts), Stages(init.size(), Stage::kLinear),
                             Stages(ys.size(), Stage::kKnown), sublist(in.stages, num_consts));
  const Arrays rest = sublist(split_scan(scan, {inputs, stages}).values, init.size());
  return each(range(0, count(rest)), [&, backwards = reverse](int i) {
    return ir::concat(backwards ? Arrays{rest[i], ends[i]} : Arrays{ends[i], rest[i]}, 0);
  });
}

Arrays run_named_recurrence(const Primitive& loop, const Staged& in, const Mask& linear,
                            const Arrays& ys) {
  const int operands = count(in.values);
  const Arrays out =
      composite({kAssociativeTangents, {operands}}, join(in.values, ys), [&](const Arrays& all) {
        const Arrays own = sublist(all, 0, operands);
        return join(run_recurrence(loop, {own, in.stages}, linear, sublist(all, operands)),
                    filter(ir::bind(loop, own), linear));
      });
  return sublist(out, 0, out.size() / 2);
}

}  // namespace

Staged split_associative_scan(const Primitive& loop, const Staged& in) {
  const auto [num_consts, reverse] = loop.as<AssociativeScanAttrs>();
  const Arrays xs = sublist(in.values, num_consts);
  if (xs[0].shape()[0] <= 1) return {xs, sublist(in.stages, num_consts)};
  const Mask given = linear_flags(in.stages);
  const SplitBody combine =
      split_body({loop.bodies[0], count(xs), {num_consts, count(given)}},
                 join(given, sublist(given, num_consts)),
                 join(Stages(num_consts, Stage::kInvariant), Stages(2 * xs.size(), Stage::kHeld)));

  Arrays ys;
  if (const int num_known = count(filter(xs, combine.linear, false)); num_known > 0) {
    const Graph& first = *combine.first;
    const AssociativeScanAttrs attrs{combine.count_of(Stage::kInvariant), reverse};
    const GraphPtr body =
        subgraph(first, range(0, first.num_params), sublist(first.results, 0, num_known));
    ys = ir::bind({Op::kAssociativeScan, attrs, {body}},
                  filter(in.values, linear_flags(combine.params), false));
  }
  if (!contains(combine.linear, true)) return merge(combine.linear, ys, {});
  if (!is_sum(*combine.second)) {
    // A user's pullback cannot be run forwards.
    const auto run = holds(*combine.second, Op::kCustom) ? run_recurrence : run_named_recurrence;
    return merge(combine.linear, ys, run(loop, in, combine.linear, ys));
  }
  const Primitive sums{Op::kAssociativeScan, AssociativeScanAttrs{0, reverse}, {combine.second}};
  return merge(combine.linear, ys, ir::bind(sums, filter(xs, combine.linear)));
}

}  // namespace weft::transforms
