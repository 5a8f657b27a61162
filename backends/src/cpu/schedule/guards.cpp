#include "backends/src/cpu/schedule/guards.h"

#include <algorithm>
#include <bitset>
#include <map>
#include <tuple>

#include "ir/src/core/thresholds.h"

namespace weft::backends::cpu {
namespace {

/// In instructions: twice what a branch costs if it is mispredicted.
constexpr int kMinGuardedCost = 5 * ir::kCheapCost;

/// Bits 2 k and 2 k + 1 say that the kth condition is false, and that it is true.
using Outcomes = std::bitset<128>;

bool is_select(const Node& node) {
  return node.kind == Expr::Kind::kApply && node.op == ScalarOp::kSelect;
}

int cost_of(const Node& node) {
  return node.kind == Expr::Kind::kApply ? ir::info(node.op).cost : 0;
}

/// A test is made where the node is computed, and so must not vary in any other way.
bool can_guard(const Node& condition, const Node& node) {
  return !node.is_reduction() && node.kind != Expr::Kind::kLiteral &&
         node.reduction == condition.reduction && (condition.axes & ~node.axes) == 0 &&
         (node.varies_innermost || !condition.varies_innermost);
}

class Finder {
 public:
  explicit Finder(const FlatNest& nest) : nest_(nest), size_(ir::count(nest.nodes)) {
    for (const Node& node : nest.nodes) {
      if (is_select(node) && 2 * conditions_.size() < Outcomes().size() &&
          !ir::contains(conditions_, node.args[0]))
        conditions_.push_back(node.args[0]);
    }
  }

  Guards run() const {
    const std::vector<int> outcomes = choose_outcomes(needed_when());
    Guards guards = grouped(outcomes);
    for (int i = 0; i < size_; ++i) {
      for (const int arg : nest_.nodes[i].args) {
        const int user = guards.of_node[i];
        const int maker = guards.of_node[arg];
        if (user == maker) continue;
        if (user >= 0) guards.all[user].inputs.push_back(arg);
        if (maker >= 0 && !ir::contains(guards.all[maker].exports, arg))
          guards.all[maker].exports.push_back(arg);
      }
    }
    return guards;
  }

 private:
  /// For each node, what is so in any lane that needs it.
  std::vector<Outcomes> needed_when() const {
    std::vector<Outcomes> known(size_, ~Outcomes());
    for (const auto& [target, value] : nest_.stores) known[target] = known[value] = {};
    for (int i = size_ - 1; i >= 0; --i) {
      const Node& node = nest_.nodes[i];
      const int condition = is_select(node) ? ir::position(conditions_, node.args[0]) : -1;
      for (int k = 0; k < ir::count(node.args); ++k) {
        Outcomes use = node.is_reduction() ? Outcomes() : known[i];
        if (condition >= 0 && k > 0) use.set(2 * condition + (k == 1 ? 1 : 0));
        known[node.args[k]] &= use;
      }
    }
    return known;
  }

  /// For each node, an outcome or -1. Guards do not nest, so a node takes the narrowest that pays.
  std::vector<int> choose_outcomes(const std::vector<Outcomes>& known) const {
    std::vector<int> chosen(size_, -1);
    const auto members = [&](int outcome) {
      std::vector<int> nodes = ir::range(0, size_);
      std::erase_if(nodes, [&](int i) {
        return chosen[i] >= 0 || !known[i][outcome] ||
               !can_guard(nest_.nodes[conditions_[outcome / 2]], nest_.nodes[i]);
      });
      return nodes;
    };
    std::multimap<int, int> by_cost;
    for (int outcome = 0; outcome < 2 * ir::count(conditions_); ++outcome)
      by_cost.emplace(total_cost(members(outcome)), outcome);
    for (auto next = by_cost.lower_bound(kMinGuardedCost); next != by_cost.end(); ++next) {
      const std::vector<int> nodes = members(next->second);
      if (total_cost(nodes) < kMinGuardedCost) continue;
      for (const int i : nodes) chosen[i] = next->second;
    }
    return chosen;
  }

  /// What depends on a guard's exports is at a later level than that guard, so none waits for
  /// itself.
  Guards grouped(const std::vector<int>& outcomes) const {
    const auto kind = [&](int i) {
      return std::tuple(outcomes[i], nest_.nodes[i].axes, nest_.nodes[i].varies_innermost);
    };
    std::vector<int> levels(size_);
    std::map<std::pair<int, decltype(kind(0))>, std::vector<int>> groups;
    for (int i = 0; i < size_; ++i) {
      std::vector<int> before = nest_.nodes[i].args;
      if (outcomes[i] >= 0) before.push_back(conditions_[outcomes[i] / 2]);
      for (const int arg : before) {
        const bool is_export = outcomes[arg] >= 0 && kind(arg) != kind(i);
        levels[i] = std::max(levels[i], levels[arg] + (is_export ? 1 : 0));
      }
      if (outcomes[i] >= 0) groups[{levels[i], kind(i)}].push_back(i);
    }
    Guards guards{{}, std::vector<int>(size_, -1)};
    for (const auto& [key, nodes] : groups) {
      if (total_cost(nodes) < kMinGuardedCost) continue;
      for (const int i : nodes) guards.of_node[i] = ir::count(guards.all);
      const int outcome = outcomes[nodes[0]];
      guards.all.push_back({conditions_[outcome / 2], outcome % 2 == 1});
    }
    return guards;
  }

  int total_cost(const std::vector<int>& nodes) const {
    int total = 0;
    for (const int i : nodes) total += cost_of(nest_.nodes[i]);
    return total;
  }

  const FlatNest& nest_;
  int size_;
  std::vector<int> conditions_;
};

}  // namespace

Guards find_guards(const FlatNest& nest) { return Finder(nest).run(); }

}  // namespace weft::backends::cpu
