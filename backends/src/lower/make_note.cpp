#include "backends/src/plan/launch_note.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <map>

#include "backends/src/lower/flat_nest.h"
#include "backends/src/plan/source_lines.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends {
namespace {

using Kind = Expr::Kind;

constexpr int kMaxOpsNamed = 7;

/// Reductions and indexed accesses, which say most about a kernel.
std::vector<std::string> structure_of(const FlatNest& nest) {
  std::vector<std::string> words;
  for (const Node& node : ir::pick(nest.nodes, nest.reductions)) {
    const std::string name = node.args.size() == 2       ? "dot"
                             : node.op == ScalarOp::kAdd ? "sum"
                                                         : ir::info(node.op).name;
    words.push_back(ir::cat(name, node.extents));
  }
  const auto is_indexed = [](const Node& x) { return x.kind == Kind::kLoad && !x.args.empty(); };
  if (std::ranges::any_of(ir::filter(nest.nodes, used_values(nest)), is_indexed)) {
    words.emplace_back("gather");
  }
  if (is_indexed(nest.nodes[nest.stores[0].target])) words.emplace_back("scatter");
  return words;
}

/// Such as "tanh", "mul*3"; those that cost most come first.
std::vector<std::string> elementwise_ops_of(const FlatNest& nest) {
  std::map<ScalarOp, int> counts;
  for (const Node& node : nest.nodes) {
    if (node.kind == Kind::kApply) ++counts[node.op];
  }
  std::vector<std::pair<ScalarOp, int>> ops(counts.begin(), counts.end());
  std::ranges::stable_sort(ops, std::greater{},
                           [](const auto& op) { return ir::info(op.first).cost * op.second; });
  return ir::each(ops, [](const auto& op) {
    return ir::cat(ir::info(op.first).name, op.second > 1 ? ir::cat("*", op.second) : "");
  });
}

std::string summary_of(const FlatNest& nest) {
  std::vector<std::string> words = ir::join(structure_of(nest), elementwise_ops_of(nest));
  if (words.empty()) {
    words.emplace_back(nest.nodes[nest.stores[0].value].kind == Kind::kLoad ? "copy" : "fill");
  }
  if (ir::count(words) > kMaxOpsNamed) {
    words.resize(kMaxOpsNamed);
    words.emplace_back("...");
  }
  std::string text = nest.stores.size() > 1 ? ir::cat(nest.stores.size(), " x ") : "";
  text += ir::cat(Type{nest.nodes[nest.stores[0].target].dtype, nest.shape});
  for (const std::string& word : words) text += ir::cat(" ", word);
  return text;
}

std::vector<Location> lines_of(const Nest& nest) {
  std::vector<Location> lines;
  absl::flat_hash_set<const Expr*> seen;
  Exprs pending;
  for (const Store& store : nest.stores) pending.insert(pending.end(), {store.target, store.value});
  while (!pending.empty()) {
    const ExprPtr x = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(x.get()).second) continue;
    lines.push_back(x->where);
    pending.insert(pending.end(), x->args.begin(), x->args.end());
  }
  return distinct_lines(std::move(lines));
}

}  // namespace

std::shared_ptr<const LaunchNote> make_note(const Nest& nest, const FlatNest& flat) {
  return std::make_shared<const LaunchNote>(
      LaunchNote{summary_of(flat), lines_of(nest), work(flat)});
}

}  // namespace weft::backends
