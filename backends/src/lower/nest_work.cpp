#include "backends/src/lower/flat_nest.h"

namespace weft::backends {
namespace {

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

}  // namespace

Mask used_values(const FlatNest& nest) {
  Mask used(nest.nodes.size());
  for (const FlatNest::Store& store : nest.stores) used[store.value] = true;
  for (const Node& node : nest.nodes) {
    for (const int arg : node.args) used[arg] = true;
  }
  return used;
}

std::vector<Traffic> traffic(const FlatNest& nest) {
  std::vector<Traffic> moved(nest.may_alias.size());
  for (const FlatNest::Store& store : nest.stores) {
    const Node& target = nest.nodes[store.target];
    Traffic& own = moved[target.pointer];
    (nest.mends ? own.read : own.written) += bytes(nest, target);
  }
  for (const Node& node : ir::filter(nest.nodes, used_values(nest))) {
    if (node.kind == Expr::Kind::kLoad && !nest.mends)
      moved[node.pointer].read += bytes(nest, node);
  }
  return moved;
}

NestWork work(const FlatNest& nest) {
  NestWork total;
  for (const auto& [read, written] : traffic(nest)) {
    total.bytes_read += read;
    total.bytes_written += written;
  }
  for (const Node& node : ir::filter(nest.nodes, used_values(nest))) {
    if (node.kind == Expr::Kind::kApply) total.operations += evaluations(nest, node);
    if (node.is_reduction()) total.operations += evaluations(nest, node) * ir::count(node.args);
  }
  for (const Node& node : nest.nodes) {
    // A load has an address to work out.
    const int cost = node.kind == Expr::Kind::kApply  ? ir::info(node.op).cost
                     : node.kind == Expr::Kind::kLoad ? 2
                     : node.is_reduction()            ? 1
                                                      : 0;
    const auto terms =
        node.reduction < 0 ? 1 : product(nest.nodes[nest.reductions[node.reduction]].extents);
    total.instructions +=
        cost * static_cast<double>(terms) * static_cast<double>(product(nest.shape));
  }
  return total;
}

}  // namespace weft::backends
