#include "ir/src/analysis/divergence.h"

#include <absl/container/flat_hash_map.h>

#include <tuple>
#include <utility>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/limits.h"

namespace weft::ir {
namespace {

/// A Mask here says which values may differ between the ranks. `parted` is the branch or loop
/// around them at which the ranks may have gone different ways, or null.
class Divergence {
 public:
  explicit Divergence(int ranks) : ranks_(ranks) {}

  Mask results(const Graph& graph, const Mask& params, const Equation* parted) {
    const std::tuple key(&graph, params, parted != nullptr);
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    check_stack_room();
    Mask differs = params;
    differs.resize(graph.types.size());
    for (const Equation& equation : graph.equations) {
      const Mask out = outputs(equation, pick(differs, equation.inputs), parted);
      for (int i = 0; i < count(out); ++i) differs[equation.outputs[i]] = out[i];
    }
    return known_[key] = pick(differs, graph.results);
  }

 private:
  Mask outputs(const Equation& equation, const Mask& in, const Equation* parted) {
    const auto all = [&](bool differ) { return Mask(equation.outputs.size(), differ); };
    switch (equation.op) {
      case Op::kCollective: return all(after_collective(equation, parted));
      case Op::kExtension: return all(true);
      case Op::kCond: return after_branches(equation, in, parted);
      case Op::kScan:
      case Op::kWhile: return after_loop(equation, in, parted);
      case Op::kAssociativeScan:  // a back end may combine any number of pairs
        results(*equation.bodies[0], Mask(equation.bodies[0]->num_params, true), &equation);
        return all(contains(in, true));
      default:
        return equation.bodies.empty() ? all(contains(in, true))
                                       : results(*equation.bodies[0], in, parted);
    }
  }

  bool after_collective(const Equation& equation, const Equation* parted) const {
    const auto& attrs = equation.as<CollectiveAttrs>();
    if (attrs.axis.ranks != ranks_) return true;
    if (parted != nullptr) refuse(equation, *parted);
    return attrs.takes_rows() || attrs.kind == CollectiveAttrs::Kind::kPermute;
  }

  Mask after_branches(const Equation& cond, const Mask& in, const Equation* parted) {
    Mask out(cond.outputs.size(), in[0]);
    for (const GraphPtr& branch : cond.bodies)
      merge(out, 0, results(*branch, sublist(in, 1), in[0] ? &cond : parted));
    return out;
  }

  Mask after_loop(const Equation& loop, Mask in, const Equation* parted) {
    const bool is_scan = loop.op == Op::kScan;
    const int first = is_scan ? loop.as<ScanAttrs>().num_consts : loop.as<WhileAttrs>().num_consts;
    const int carries = is_scan ? loop.as<ScanAttrs>().num_carry : count(in) - first;
    Mask out;
    do {
      if (!is_scan && results(*loop.bodies[0], in, parted)[0]) {
        for (const GraphPtr& body : loop.bodies) results(*body, in, &loop);
        return Mask(carries, true);
      }
      out = results(*loop.bodies.back(), in, parted);
    } while (merge(in, first, sublist(out, 0, carries)));
    merge(out, 0, sublist(in, first, first + carries));
    return out;
  }

  /// Whether it set any more.
  static bool merge(Mask& into, int first, const Mask& more) {
    bool grew = false;
    for (int i = 0; i < count(more); ++i) {
      if (more[i] && !into[first + i]) grew = into[first + i] = true;
    }
    return grew;
  }

  [[noreturn]] static void refuse(const Equation& collective, const Equation& parted) {
    const SiteOverride site({name(collective.op), collective.where});
    const std::string& axis = collective.as<CollectiveAttrs>().axis.text;
    const std::string line =
        parted.where.file != nullptr ? cat(" at ", parted.where.file, ":", parted.where.line) : "";
    fail("only some ranks of \"", axis, "\" might get here, as they may disagree about the ",
         name(parted.op), line,
         ".\n  Move it out of there, or make them agree, as by testing pmax(condition, \"", axis,
         "\").");
  }

  int ranks_;
  absl::flat_hash_map<std::tuple<const Graph*, Mask, bool>, Mask> known_;
};

}  // namespace

void check_all_ranks_reach(const Graph& graph, int ranks) {
  Divergence(ranks).results(graph, Mask(graph.num_params, true), nullptr);
}

}  // namespace weft::ir
