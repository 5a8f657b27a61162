#include "backends/src/lower/flat_nest.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdlib>

namespace weft::backends {
namespace {

using Kind = Expr::Kind;

void mix(ir::Fingerprint& hash, const Node& node) {
  hash.mix(Shape{static_cast<int>(node.kind), static_cast<int>(node.dtype),
                 static_cast<int>(node.op), node.constant, node.pointer, node.reduction,
                 node.zero_wins});
  hash.mix(std::vector{node.strides, node.reduced_strides, node.extents});
  hash.mix(node.args);
}

bool is_sum_of_scales(const Expr& x) {
  return x.kind == Kind::kReduce && x.op == ScalarOp::kAdd && x.args.size() == 1 &&
         x.args[0]->kind == Kind::kApply && x.args[0]->op == ScalarOp::kScale;
}

class Flattener {
 public:
  Flattener(FlatNest& nest, std::vector<Address>& arguments) : nest_(nest), arguments_(arguments) {}

  int add(const ExprPtr& x, int reduction = -1) {
    if (const auto known = by_address_.find(std::pair(x.get(), reduction));
        known != by_address_.end()) {
      return known->second;
    }
    Node node{.kind = x->kind,
              .dtype = x->dtype,
              .op = x->op,
              .constant = static_cast<std::int64_t>(x->bits),
              .extents = x->extents,
              .reduction = x->kind == Kind::kReduce ? ir::count(nest_.reductions) : reduction};
    if (node.is_leaf()) set_view(node, x->view);
    node.zero_wins = is_sum_of_scales(*x);
    node.args = ir::each(node.zero_wins ? x->args[0]->args : x->args,
                         [&](const ExprPtr& arg) { return add(arg, node.reduction); });

    ir::Fingerprint hash;
    mix(hash, node);
    const auto [entry, is_new] = by_content_.emplace(hash, ir::count(nest_.nodes));
    if (node.is_reduction()) nest_.reductions.push_back(entry->second);
    if (is_new) nest_.nodes.push_back(std::move(node));
    return by_address_[{x.get(), reduction}] = entry->second;
  }

 private:
  /// Views of one buffer share a pointer, at the first one's offset.
  void set_view(Node& node, const View& view) {
    node.strides = ir::sublist(view.strides, 0, nest_.shape.size());
    node.reduced_strides = ir::sublist(view.strides, nest_.shape.size());
    node.constant = view.base.offset;
    if (node.kind != Kind::kLoad) return;
    const auto found =
        std::find_if(arguments_.begin(), arguments_.end(), [&](const Address& address) {
          return address.buffer == view.base.buffer && address.strides == view.base.strides &&
                 (address.offset - view.base.offset) % ir::byte_width(view.dtype) == 0;
        });
    node.pointer = static_cast<int>(found - arguments_.begin());
    if (found == arguments_.end()) arguments_.push_back(view.base);
    node.constant =
        (view.base.offset - arguments_[node.pointer].offset) / ir::byte_width(view.dtype);
  }

  FlatNest& nest_;
  std::vector<Address>& arguments_;
  absl::flat_hash_map<std::pair<const Expr*, int>, int> by_address_;
  absl::flat_hash_map<ir::Fingerprint, int> by_content_;
};

/// Puts axes in order of falling `weight`, drops those of length one, and merges neighbours of one
/// kind that every one of `leaves` steps through as one. Returns the old number of each axis that
/// is left.
AxisList arrange(Shape& lengths, const Shape& weight, const std::vector<Shape*>& leaves,
                 const std::vector<int>& kinds) {
  AxisList order = ir::range(0, ir::count(lengths));
  std::erase_if(order, [&](int axis) { return lengths[axis] == 1; });
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return weight[a] > weight[b]; });
  AxisList kept;
  for (const int axis : order) {
    const auto continues = [&](const Shape* strides) {
      return (*strides)[kept.back()] == (*strides)[axis] * lengths[axis];
    };
    if (!kept.empty() && kinds[kept.back()] == kinds[axis] &&
        std::all_of(leaves.begin(), leaves.end(), continues)) {
      lengths[axis] *= lengths[kept.back()];
      kept.pop_back();
    }
    kept.push_back(axis);
  }
  lengths = ir::pick(lengths, kept);
  for (Shape* strides : leaves) *strides = ir::pick(*strides, kept);
  return kept;
}

void arrange_kept_axes(FlatNest& nest) {
  Shape weight =
      ir::each(nest.nodes[nest.stores[0].target].strides, [](auto s) { return std::abs(s); });
  for (int axis = 0; axis < ir::count(weight); ++axis) {
    // Along an axis of a scatter's indices the target has no stride, and the indices leap.
    if (weight[axis] == 0) weight[axis] = INT64_MAX - 1;
    if (nest.serial[axis]) weight[axis] = INT64_MAX;
  }
  std::vector<Shape*> leaves;
  for (Node& node : nest.nodes) {
    if (node.is_leaf()) leaves.push_back(&node.strides);
  }
  const auto kinds = ir::each(ir::range(0, ir::count(weight)), [&](int axis) {
    return nest.serial[axis] ? 2 : nest.may_collide[axis] ? 1 : 0;
  });
  const AxisList kept = arrange(nest.shape, weight, leaves, kinds);
  nest.serial = ir::pick(nest.serial, kept);
  nest.may_collide = ir::pick(nest.may_collide, kept);
}

void arrange_reduced_axes(FlatNest& nest, Node& reduction) {
  Shape weight(reduction.extents.size());
  std::vector<Shape*> leaves;
  for (Node& node : nest.nodes) {
    if (!node.is_leaf() || node.reduction != reduction.reduction) continue;
    leaves.push_back(&node.reduced_strides);
    for (int axis = 0; axis < ir::count(weight); ++axis) {
      weight[axis] += std::abs(node.reduced_strides[axis]);
    }
  }
  arrange(reduction.extents, weight, leaves, std::vector<int>(weight.size()));
}

void find_dependences(FlatNest& nest) {
  for (Node& node : nest.nodes) {
    for (int axis = 0; axis < ir::count(node.strides); ++axis) {
      if (node.strides[axis] != 0) node.axes |= std::uint64_t{1} << axis;
    }
    node.varies_innermost = !node.reduced_strides.empty() && node.reduced_strides.back() != 0;
    for (const int arg : node.args) {
      node.axes |= nest.nodes[arg].axes;
      node.varies_innermost |= nest.nodes[arg].varies_innermost && !node.is_reduction();
    }
  }
}

}  // namespace

FlatNest flatten(const Nest& nest, std::vector<Address>& arguments) {
  FlatNest flat{.shape = nest.shape,
                .serial = nest.serial,
                .may_collide = nest.may_collide,
                .mends = nest.mends};
  Flattener flattener(flat, arguments);
  for (const Store& store : nest.stores) {
    flat.stores.push_back({flattener.add(store.target), flattener.add(store.value)});
  }
  const std::vector<int> buffers =
      ir::each(arguments, [](const Address& address) { return address.buffer; });
  flat.may_alias = ir::each(
      buffers, [&](int buffer) { return std::count(buffers.begin(), buffers.end(), buffer) > 1; });
  arrange_kept_axes(flat);
  for (const int reduction : flat.reductions) arrange_reduced_axes(flat, flat.nodes[reduction]);
  find_dependences(flat);
  return flat;
}

ir::Fingerprint fingerprint(const FlatNest& nest) {
  ir::Fingerprint hash;
  hash.mix(nest.shape);
  hash.mix(std::vector{nest.serial, nest.may_collide, nest.may_alias, Mask{nest.mends}});
  for (const Node& node : nest.nodes) mix(hash, node);
  for (const auto& [target, value] : nest.stores) hash.mix(std::vector{target, value});
  return hash;
}

}  // namespace weft::backends
