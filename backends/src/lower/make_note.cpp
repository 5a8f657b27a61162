#include "backends/src/plan/launch_note.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <map>

#include "backends/src/lower/flat_nest.h"
#include "backends/src/machine/extents.h"
#include "backends/src/plan/source_lines.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends {
namespace {

using Kind = Expr::Kind;

constexpr int kMaxOpsNamed = 7;

/// How many different values the node takes, or for a reduction, how many terms it has in all.
std::int64_t evaluations(const FlatNest& nest, const Node& node) {
  std::int64_t total = 1;
  for (int axis = 0; axis < ir::count(nest.shape); ++axis) {
    if (node.varies_along(axis)) total *= nest.shape[axis];
  }
  if (node.reduction < 0) return total;
  const Shape& extents = nest.nodes[nest.reductions[node.reduction]].extents;
  if (!node.is_leaf() || !node.args.empty()) return total * product(extents);
  return total * product(ir::filter(extents,
                                    ir::each(node.reduced_strides, [](auto s) { return s != 0; })));
}

std::int64_t bytes(const FlatNest& nest, const Node& load) {
  return evaluations(nest, load) * ir::byte_width(load.dtype);
}

/// For each node, whether its value is used. A store's target is only an address.
ir::Mask used_values(const FlatNest& nest) {
  ir::Mask used(nest.nodes.size());
  for (const FlatNest::Store& store : nest.stores) used[store.value] = true;
  for (const Node& node : nest.nodes) {
    for (const int arg : node.args) used[arg] = true;
  }
  return used;
}

void count_work(const FlatNest& nest, LaunchNote& note) {
  for (const FlatNest::Store& store : nest.stores) {
    note.bytes_written += bytes(nest, nest.nodes[store.target]);
  }
  for (const Node& node : ir::filter(nest.nodes, used_values(nest))) {
    switch (node.kind) {
      case Kind::kLiteral:
      case Kind::kIndex: break;
      case Kind::kLoad: note.bytes_read += bytes(nest, node); break;
      case Kind::kApply: note.operations += evaluations(nest, node); break;
      case Kind::kReduce: note.operations += evaluations(nest, node) * ir::count(node.args); break;
    }
  }
}

/// Reductions and indexed accesses, which say most about a kernel.
std::vector<std::string> structure_of(const FlatNest& nest) {
  std::vector<std::string> words;
  for (const Node& node : ir::pick(nest.nodes, nest.reductions)) {
    const std::string name = node.args.size() == 2           ? "dot"
                             : node.op == ir::ScalarOp::kAdd ? "sum"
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
  std::map<ir::ScalarOp, int> counts;
  for (const Node& node : nest.nodes) {
    if (node.kind == Kind::kApply) ++counts[node.op];
  }
  std::vector<std::pair<ir::ScalarOp, int>> ops(counts.begin(), counts.end());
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
  LaunchNote note{summary_of(flat), lines_of(nest)};
  count_work(flat, note);
  return std::make_shared<const LaunchNote>(std::move(note));
}

}  // namespace weft::backends
