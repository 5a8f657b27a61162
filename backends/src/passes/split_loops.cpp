// Loop fission (see fission.h). A long scan is run in chunks of steps, and split within each chunk,
// so that what passes between the stages stays in cache and takes the same memory at any length.
#include <algorithm>

#include "backends/src/passes/chunks.h"
#include "backends/src/passes/fission.h"
#include "backends/src/passes/passes.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/analysis/subgraph.h"
#include "ir/src/trace/build.h"
#include "transforms/src/batch/batch.h"

namespace weft::backends {
namespace {

/// Runs a fissioned scan for one chunk of steps.
class Chunk {
 public:
  Chunk(const Fission& fission, std::int64_t steps, bool reverse)
      : fission_(fission), steps_(steps), reverse_(reverse), stacks_(fission.body.types.size()) {}

  /// Returns the carry, then the ys.
  Arrays run(const Arrays& consts, const Arrays& carry, const Arrays& xs) {
    consts_ = consts;
    carry_ = carry;
    add_stacks(fission_.xs, xs);
    const Vars ahead = ir::filter(fission_.carry, fission_.runs_ahead);
    if (!ahead.empty()) add_stacks(ahead, step_by_step(true, ahead));
    add_stacks(fission_.prepared, all_at_once(fission_.prepared));

    const Mask late = ir::pick(fission_.is_late, fission_.ys);
    const Arrays stepped =
        step_by_step(false, ir::join(ir::filter(fission_.ys, late, false), fission_.saved));
    add_stacks(fission_.saved, ir::sublist(stepped, stepped.size() - fission_.saved.size()));

    Vars wanted = ir::filter(fission_.ys, late);
    for (const DeferredSum& sum : fission_.sums) wanted = ir::join(std::move(wanted), sum.operands);
    const Arrays after = all_at_once(wanted);

    auto next_stepped = stepped.begin();
    auto next_after = after.begin();
    const Arrays ys =
        ir::each(late, [&](bool is_late) { return is_late ? *next_after++ : *next_stepped++; });
    for (const DeferredSum& sum : fission_.sums) {
      const Arrays operands(next_after, next_after + ir::count(sum.operands));
      next_after += ir::count(sum.operands);
      carry_[sum.carry] = ir::map(ScalarOp::kAdd, {carry_[sum.carry], total(sum, operands)});
    }
    return ir::join(carry_, ys);
  }

 private:
  void add_stacks(const Vars& vars, const Arrays& stacks) {
    for (int i = 0; i < ir::count(vars); ++i) stacks_[vars[i]] = stacks[i];
    stacked_ = ir::join(std::move(stacked_), vars);
  }

  /// Advances the carries that do or do not run ahead, and returns `outputs` for every step.
  Arrays step_by_step(bool ahead, const Vars& outputs) {
    const auto own = [&](const auto& list) { return ir::filter(list, fission_.runs_ahead, ahead); };
    const std::vector<int> positions = own(ir::range(0, ir::count(carry_)));
    const GraphPtr body =
        ir::subgraph(fission_.body, ir::join(fission_.consts, own(fission_.carry), stacked_),
                     ir::join(own(fission_.next_carry), outputs));
    const ir::ScanAttrs attrs{steps_, ir::count(consts_), ir::count(positions), reverse_};
    const Arrays results = ir::bind({Op::kScan, attrs, {body}},
                                    ir::join(consts_, own(carry_), ir::pick(stacks_, stacked_)));
    for (int i = 0; i < ir::count(positions); ++i) carry_[positions[i]] = results[i];
    return ir::sublist(results, positions.size());
  }

  Arrays all_at_once(const Vars& outputs) const {
    const transforms::BatchAxes in_axes =
        ir::join(transforms::BatchAxes(consts_.size(), transforms::kShared),
                 transforms::BatchAxes(stacked_.size(), 0));
    const auto [graph, out_axes] = transforms::batch(
        ir::subgraph(fission_.body, ir::join(fission_.consts, stacked_), outputs), steps_, in_axes);
    return with_batch_first(
        ir::inline_graph(*graph, ir::join(consts_, ir::pick(stacks_, stacked_))), out_axes, steps_);
  }

  /// The sum of a term over the steps. For a product, the steps are one more axis to contract.
  static Array total(const DeferredSum& sum, const Arrays& operands) {
    if (sum.product.empty()) return ir::reduce(ScalarOp::kAdd, operands[0], {0});
    const auto shifted = [](const AxisList& axes) {
      return ir::each(axes, [](int axis) { return axis + 1; });
    };
    const auto& one_step = sum.product[0].as<ir::DotAttrs>();
    Array result =
        ir::dot(operands[0], operands[1],
                {shifted(one_step.lhs_batch), shifted(one_step.rhs_batch),
                 ir::inserted(shifted(one_step.lhs_contract), 0, 0),
                 ir::inserted(shifted(one_step.rhs_contract), 0, 0), one_step.zero_wins});
    for (const Equation& view : ir::sublist(sum.product, 1)) {
      result = ir::bind_one(view, {result});
    }
    return result;
  }

  const Fission& fission_;
  std::int64_t steps_;
  bool reverse_;
  Arrays consts_, carry_;
  Vars stacked_;   // the values that are at hand for every step
  Arrays stacks_;  // by Var
};

Arrays scan_in_chunks(const Fission& fission, const ir::ScanAttrs& scan, std::int64_t chunk,
                      const Arrays& inputs) {
  const int first_x = scan.num_consts + scan.num_carry;
  const Arrays consts = ir::sublist(inputs, 0, scan.num_consts);
  const Arrays xs = ir::sublist(inputs, first_x);
  const Arrays carry = ir::sublist(inputs, scan.num_consts, first_x);
  const auto run = [&](std::int64_t steps, const Arrays& state) {
    return Chunk(fission, steps, scan.reverse)
        .run(consts, ir::sublist(state, 0, scan.num_carry), ir::sublist(state, scan.num_carry));
  };
  if (scan.length < 2 * chunk) return run(scan.length, ir::join(carry, xs));
  return ir::Chunks{scan.length, even_chunk(scan.length, chunk), scan.reverse}.scan(carry, xs, run);
}

std::int64_t chunk_bytes(const Graph& step, const ir::ScanAttrs& scan,
                         const FissionLimits& limits) {
  std::int64_t stacked = 0;
  for (const Type& row : ir::join(ir::sublist(step.param_types(), scan.num_consts + scan.num_carry),
                                  ir::sublist(step.result_types(), scan.num_carry))) {
    stacked += row.bytes() * scan.length;
  }
  return limits.stages_like_stacks ? std::max(limits.chunk_bytes, stacked) : limits.chunk_bytes;
}

Arrays split_loop(const Equation& equation, const Arrays& inputs, const FissionLimits& limits) {
  const Primitive loop =
      with_bodies(equation, [&](const GraphPtr& body) { return split_loops(body, limits); });
  if (loop.op != Op::kScan) return ir::bind(loop, inputs);
  const auto& scan = loop.as<ir::ScanAttrs>();
  if (scan.parallel || scan.length < limits.min_steps || !can_chunk(loop.bodies[0]->types)) {
    return ir::bind(loop, inputs);
  }
  const std::optional<Fission> fission = plan_fission(*loop.bodies[0], scan, limits);
  if (!fission) return ir::bind(loop, inputs);
  // A chunk reads and writes each sum once, so it may as well stage as much.
  std::int64_t sums = 0;
  for (const DeferredSum& sum : fission->sums) sums += fission->body.types[sum.term].bytes();
  const std::int64_t fitting = std::max(chunk_bytes(*loop.bodies[0], scan, limits), sums) /
                               std::max<std::int64_t>(fission->bytes_per_step, 1);
  return scan_in_chunks(*fission, scan,
                        std::clamp(fitting, limits.min_steps, limits.max_chunk_steps), inputs);
}

}  // namespace

GraphPtr split_loops(const GraphPtr& graph, const FissionLimits& limits) {
  if (!has_bodies(*graph)) return graph;
  return ir::build_graph(graph->param_types(), [&](const Arrays& arguments) {
    return ir::rewrite(*graph, arguments, [&](const Equation& equation, const Arrays& inputs) {
      return split_loop(equation, inputs, limits);
    });
  });
}

}  // namespace weft::backends
