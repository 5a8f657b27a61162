#include "backends/src/passes/fission.h"

#include <algorithm>

#include <functional>
#include "backends/src/machine/machine.h"
#include "backends/src/machine/work.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/analysis/networks.h"

namespace weft::backends {
namespace {

constexpr int kMinCostlyOp = 2 * ir::kCheapCost;

constexpr std::int64_t kMaxAheadBytes = kCpu.lanes * kCpu.line_bytes;

bool reorders(const Equation& equation) {
  return equation.op == Op::kTranspose || equation.op == Op::kReshape;
}

class Planner {
 public:
  Planner(const Graph& body, const ir::ScanAttrs& scan, const FissionLimits& limits)
      : body_(body),
        limits_(limits),
        definitions_(ir::definitions(body)),
        uses_(ir::use_counts(body)) {
    const int first_x = scan.num_consts + scan.num_carry;
    plan_.consts = ir::range(0, scan.num_consts);
    plan_.carry = ir::range(scan.num_consts, first_x);
    plan_.xs = ir::range(first_x, body.num_params);
    plan_.next_carry = ir::sublist(body.results, 0, scan.num_carry);
    plan_.ys = ir::sublist(body.results, scan.num_carry);
    changes_ = downstream(ir::range(scan.num_consts, body.num_params), false);
  }

  std::optional<Fission> run() {
    find_early();
    find_late();
    if (!ir::contains(early_, true) && !ir::contains(plan_.is_late, true) && additions_.empty()) {
      return std::nullopt;
    }
    remove_deferred_additions();
    find_boundaries();
    return std::move(plan_);
  }

 private:
  const Type& type(Var v) const { return body_.types[v]; }
  static bool any(const Mask& flags, const Vars& vars) {
    return ir::contains(ir::pick(flags, vars), true);
  }
  static void set(Mask& flags, const Vars& vars) {
    for (const Var v : vars) flags[v] = true;
  }

  bool is_movable(const Equation& equation) const {
    // Batching a scatter would copy its operand for each step.
    return equation.bodies.empty() && equation.op != Op::kExtension && equation.op != Op::kScatter;
  }
  bool is_small(const Vars& vars) const {
    return std::all_of(vars.begin(), vars.end(), [&](Var v) {
      return !changes_[v] || type(v).bytes() <= limits_.max_staged_bytes;
    });
  }

  /// What is computed from `sources`; with `or_stuck`, also from anything that cannot move early.
  Mask downstream(const Vars& sources, bool or_stuck) const {
    Mask flags(body_.types.size());
    set(flags, sources);
    for (const Equation& equation : body_.equations) {
      const bool stuck = or_stuck && (!is_movable(equation) || equation.is(ScalarOp::kOpaque) ||
                                      !is_small(equation.outputs));
      if (stuck || any(flags, equation.inputs)) set(flags, equation.outputs);
    }
    return flags;
  }

  bool gains_from_batching(const Equation& equation) const {
    const Var result = equation.outputs[0];
    if (!changes_[result]) return false;
    if (equation.op == Op::kMap) {
      return type(result).size() < limits_.lanes &&
             ir::info(equation.as<ir::MapAttrs>().op).cost >= kMinCostlyOp;
    }
    if (equation.op != Op::kDot || work(body_, equation) < limits_.min_product_work) return false;
    const Var a = equation.inputs[0];
    const Var b = equation.inputs[1];
    const auto shared_size = static_cast<double>(type(changes_[a] ? b : a).size());
    return changes_[a] != changes_[b] &&
           work(body_, equation) <= static_cast<double>(limits_.max_thin_rows) * shared_size;
  }

  /// For each carry, a number that it shares with those that it depends on and that depend on it.
  std::vector<int> recurrences() const {
    std::vector<ir::Arc> arcs;
    for (const Equation& equation : body_.equations) {
      for (const Var from : equation.inputs) arcs.push_back({from, equation.outputs[0]});
      for (const Var to : ir::sublist(equation.outputs, 1))
        arcs.push_back({equation.outputs[0], to});
    }
    for (int i = 0; i < ir::count(plan_.carry); ++i) {
      arcs.push_back({plan_.next_carry[i], plan_.carry[i]});
    }
    return ir::pick(ir::strong_components(ir::count(body_.types), arcs), plan_.carry);
  }

  /// Flags the whole recurrence of each carry that is flagged.
  Mask whole_recurrences(const std::vector<int>& recurrence, const Mask& carries) const {
    Mask flagged(body_.types.size());
    set(flagged, ir::filter(recurrence, carries));
    return ir::pick(flagged, recurrence);
  }

  /// The carries of the small recurrences that need no other carry.
  Mask self_contained_carries(const std::vector<int>& recurrence) const {
    constexpr int kNone = -1;
    constexpr int kSeveral = -2;
    std::vector<int> source(body_.types.size(), kNone);
    for (int i = 0; i < ir::count(plan_.carry); ++i) source[plan_.carry[i]] = recurrence[i];
    const Mask stuck = downstream({}, true);
    for (const Equation& equation : body_.equations) {
      int merged = kNone;
      for (const int s : ir::pick(source, equation.inputs)) {
        if (s != kNone) merged = merged == kNone || merged == s ? s : kSeveral;
      }
      // The cycle may be computed again in batches, where a sum would round differently.
      if (equation.op == Op::kDot || equation.op == Op::kReduce) merged = kSeveral;
      for (const Var v : equation.outputs) source[v] = merged;
    }
    const Mask unfit = ir::each(ir::range(0, ir::count(plan_.carry)), [&](int i) {
      const Var next = plan_.next_carry[i];
      return source[next] != recurrence[i] || stuck[next] || type(next).bytes() > kMaxAheadBytes;
    });
    return ir::each(whole_recurrences(recurrence, unfit), std::logical_not());
  }

  void find_early() {
    const std::vector<int> recurrence = recurrences();
    const Mask candidates = self_contained_carries(recurrence);
    const Mask waits = downstream(ir::filter(plan_.carry, candidates, false), true);
    const Mask in_cycles = ir::needed_by(body_, ir::filter(plan_.next_carry, candidates));
    const Mask from_candidates = downstream(ir::filter(plan_.carry, candidates), false);
    Vars wanted;
    for (const Equation& equation : body_.equations) {
      const Var v = equation.outputs[0];
      // What a cycle needs is done step by step in any case.
      const bool in_cycle = in_cycles[v] && from_candidates[v];
      if (!waits[v] && !in_cycle && gains_from_batching(equation)) wanted.push_back(v);
    }
    plan_.runs_ahead =
        whole_recurrences(recurrence, ir::pick(ir::needed_by(body_, wanted), plan_.carry));
    const Mask needed =
        ir::needed_by(body_, ir::join(wanted, ir::filter(plan_.next_carry, plan_.runs_ahead)));

    // Elementwise work on what is early goes with it.
    early_ = Mask(body_.types.size());
    for (const Equation& equation : body_.equations) {
      const Var v = equation.outputs[0];
      const auto available = [&](Var u) { return early_[u] || !changes_[u]; };
      const bool follows = !waits[v] && equation.op == Op::kMap && any(early_, equation.inputs) &&
                           std::all_of(equation.inputs.begin(), equation.inputs.end(), available);
      early_[v] = changes_[v] && (needed[v] || follows);
    }
  }

  /// `result = rest + term`, on the way from an accumulator to its next value.
  struct Addition {
    Var result, rest;
    DeferredSum sum;
  };

  /// The additions that lead from a carry to its next value, if nothing else reads any of those.
  std::vector<Addition> additions_to(int carry) const {
    const Var start = plan_.carry[carry];
    if (plan_.runs_ahead[carry] || uses_[start] != 1 || ir::is_half(type(start).dtype)) return {};
    const auto is_sum = [&](Var v) {
      return definitions_[v] != nullptr && definitions_[v]->is(ScalarOp::kAdd);
    };
    std::vector<Addition> additions;
    for (Var v = plan_.next_carry[carry]; v != start; v = additions.back().rest) {
      if (uses_[v] != 1 || !is_sum(v)) return {};
      const Vars& in = definitions_[v]->inputs;
      const int side = in[0] == start || (in[1] != start && is_sum(in[0])) ? 0 : 1;
      additions.push_back({v, in[side], describe_term(carry, in[1 - side])});
    }
    return additions;
  }

  DeferredSum describe_term(int carry, Var term) const {
    std::vector<Equation> path;
    for (Var v = term; uses_[v] == 1 && definitions_[v] != nullptr; v = path[0].inputs[0]) {
      const Equation& equation = *definitions_[v];
      path.insert(path.begin(), equation);
      if (is_thin_outer_product(equation)) return {carry, term, path, equation.inputs};
      if (!reorders(equation) && !widens(body_, equation)) break;
    }
    return {carry, term, {}, {term}};
  }

  bool is_thin_outer_product(const Equation& equation) const {
    return equation.op == Op::kDot && changes_[equation.inputs[0]] &&
           changes_[equation.inputs[1]] &&
           contracted_size(body_, equation) <= limits_.max_thin_terms &&
           is_small(equation.inputs) && work(body_, equation) >= limits_.min_product_work;
  }

  void find_late() {
    Vars stay;
    Mask summed(body_.types.size());  // the additions, and the products that are never stored
    for (int carry = 0; carry < ir::count(plan_.carry); ++carry) {
      const std::vector<Addition> additions = additions_to(carry);
      if (additions.empty()) stay.push_back(plan_.next_carry[carry]);
      for (const Addition& addition : additions) {
        summed[addition.result] = true;
        for (const Equation& equation : addition.sum.product) set(summed, equation.outputs);
        additions_.push_back(addition);
      }
    }
    for (const Equation& equation : body_.equations) {
      const bool can_move =
          is_movable(equation) && is_small(ir::join(equation.inputs, equation.outputs));
      if (!can_move && !summed[equation.outputs[0]]) {
        stay = ir::join(std::move(stay), equation.outputs);
      }
    }
    const Mask stays = ir::needed_by(body_, stay);
    // What a chunk keeps in cache for a product, such as a layer's cotangent, is summed later too.
    Mask kept(body_.types.size());
    for (const Addition& addition : additions_) {
      if (!addition.sum.product.empty() && !limits_.stages_like_stacks)
        set(kept, addition.sum.operands);
    }
    plan_.is_late = Mask(body_.types.size());
    for (const Equation& equation : body_.equations) {
      const Var v = equation.outputs[0];
      if (stays[v] || early_[v] || summed[v]) continue;
      plan_.is_late[v] = gains_from_batching(equation) || any(plan_.is_late, equation.inputs) ||
                         (equation.op == Op::kReduce && kept[equation.inputs[0]]);
    }
    std::erase_if(additions_, [&](const Addition& addition) {
      const Var term = addition.sum.term;
      return addition.sum.product.empty() && !plan_.is_late[term] && !kept[term];
    });
  }

  void remove_deferred_additions() {
    Vars replacement = ir::range(0, ir::count(body_.types));
    // Each carry's additions were found from the last to the first.
    for (auto addition = additions_.rbegin(); addition != additions_.rend(); ++addition) {
      replacement[addition->result] = replacement[addition->rest];
      plan_.sums.push_back(addition->sum);
    }
    plan_.body = body_;
    for (Equation& equation : plan_.body.equations) {
      equation.inputs = ir::pick(replacement, equation.inputs);
    }
    plan_.next_carry = ir::pick(replacement, plan_.next_carry);
  }

  void find_boundaries() {
    Mask prepared(body_.types.size());
    Vars late_inputs;
    std::int64_t largest_temporary = 0;
    for (const Equation& equation : body_.equations) {
      const Var v = equation.outputs[0];
      if (!early_[v]) set(prepared, equation.inputs);
      if (plan_.is_late[v]) late_inputs = ir::join(std::move(late_inputs), equation.inputs);
      if (early_[v] || plan_.is_late[v]) {
        largest_temporary = std::max(largest_temporary, type(v).bytes());
      }
    }
    set(prepared, body_.results);
    for (const DeferredSum& sum : plan_.sums) {
      late_inputs = ir::join(std::move(late_inputs), sum.operands);
    }

    Mask saved(body_.types.size());
    const Vars stacked = ir::join(plan_.xs, ir::filter(plan_.carry, plan_.runs_ahead));
    for (Var v : late_inputs) {
      // A view is made again from its source, which is no larger and may be at hand already.
      const auto is_free = [](const Equation* e) {
        return e != nullptr && (reorders(*e) || e->op == Op::kBroadcast);
      };
      while (!early_[v] && is_free(definitions_[v])) v = definitions_[v]->inputs[0];
      saved[v] = changes_[v] && !early_[v] && !plan_.is_late[v] && !ir::contains(stacked, v);
    }
    plan_.bytes_per_step = largest_temporary;
    for (Var v = 0; v < ir::count(body_.types); ++v) {
      if (prepared[v] && early_[v]) plan_.prepared.push_back(v);
      if (saved[v]) plan_.saved.push_back(v);
      if ((prepared[v] && early_[v]) || saved[v]) plan_.bytes_per_step += type(v).bytes();
    }
  }

  const Graph& body_;
  const FissionLimits& limits_;
  std::vector<const Equation*> definitions_;
  std::vector<int> uses_;
  Mask changes_;  // from step to step
  Mask early_;
  std::vector<Addition> additions_;
  Fission plan_;
};

}  // namespace

std::optional<Fission> plan_fission(const Graph& body, const ir::ScanAttrs& scan,
                                    const FissionLimits& limits) {
  if (body.has_effects) return std::nullopt;
  return Planner(body, scan, limits).run();
}

}  // namespace weft::backends
