#include "backends/src/cuda/codegen/point.h"

#include <algorithm>
#include <cstdlib>

#include "backends/src/cuda/codegen/mapping.h"
#include "backends/src/kernel/scalar_code.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends::cuda {

using Kind = Expr::Kind;

namespace {

bool is_dear(const Node& node) {
  return node.kind == Kind::kApply && (node.dtype == f32 || node.dtype == f64) &&
         ir::info(node.op).cost > 2 * ir::kCheapCost;
}

}  // namespace

Access::Access(const FlatNest& nest, Shape pointer_alignments)
    : alignments(std::move(pointer_alignments)),
      outlines(std::ranges::count_if(nest.nodes, is_dear) > kCard.chains) {}

Term Point::value(int node, int lane) {
  const Node& own = nest_.nodes[node];
  const bool varies = own.reduction >= 0 && !own.is_reduction()
                          ? own.varies_innermost
                          : own.varies_along(ir::count(nest_.shape) - 1);
  if (!varies) lane = 0;
  if (const auto known = values_.find({node, lane}); known != values_.end()) return known->second;
  const Term result = compute(node, lane);
  return values_[{node, lane}] = result;
}

void Point::store(const std::vector<FlatNest::Store>& stores) {
  const std::vector<int> lanes = ir::range(0, vector());
  for (const auto& [target, source] : stores) {
    for (const int lane : lanes) {
      for (const int node : ir::join(nest_.nodes[target].args, std::vector{source}))
        value(node, lane);
    }
  }
  for (const FlatNest::Store& store : stores) {
    const Node& target = nest_.nodes[store.target];
    const auto held = access_.held.find(store.target);
    if (held == access_.held.end() && is_vector_access(target, vector(), access_.alignments)) {
      Term all = value(store.value);
      for (const int lane : ir::sublist(lanes, 1))
        all = builder_.join(all, value(store.value, lane));
      builder_.store(target.pointer, vector(), offset(target, 0), 1, all);
      continue;
    }
    for (const int lane : lanes) {
      const bool is_held = held != access_.held.end();
      builder_.store(is_held ? held->second : target.pointer, 1,
                     is_held ? slot(lane) : offset(target, lane), 1, value(store.value, lane));
    }
  }
}

void Point::hold(int node) {
  for (int lane = 0; lane < vector(); ++lane) {
    const auto known = values_.find({node, lane});
    builder_.store(access_.held.at(node), 1, slot(lane), 1,
                   known != values_.end() ? known->second : load(node, lane));
  }
}

Term Point::compute(int number, int lane) {
  const Node& node = nest_.nodes[number];
  switch (node.kind) {
    case Kind::kLiteral:
      return builder_.literal({node.dtype, static_cast<std::uint64_t>(node.constant)});
    case Kind::kIndex: return cast(offset(node, lane), node.dtype);
    case Kind::kLoad:
      return access_.held.contains(number)
                 ? builder_.load(access_.held.at(number), node.dtype, 1, slot(lane), 1)
                 : load(number, lane);
    case Kind::kApply: {
      const Terms args = ir::each(node.args, [&](int arg) { return value(arg, lane); });
      if (access_.outlines && is_dear(node)) {
        return builder_.emit({Opcode::kOutlined,
                              node.dtype,
                              1,
                              {args.front().id, args.back().id, -1},
                              static_cast<std::int64_t>(node.op)});
      }
      return emit_scalar_op(node.op, args, nest_.nodes[node.args.back()].dtype, node.dtype);
    }
    case Kind::kReduce: break;
  }
  ir::unreachable("reductions are emitted before their uses");
}

Term Point::load(int number, int lane) {
  const Node& node = nest_.nodes[number];
  if (!is_vector_access(node, vector(), access_.alignments))
    return builder_.load(node.pointer, node.dtype, 1, offset(node, lane), 1);
  const Term all = builder_.load(node.pointer, node.dtype, vector(), offset(node, 0), 1);
  for (int i = 0; i < vector(); ++i) values_[{number, i}] = builder_.extract(all, i, 1);
  return values_[{number, lane}];
}

Term Point::offset(const Node& leaf, int lane) {
  const Shape strides = ir::join(leaf.strides, leaf.reduced_strides);
  const Shape lengths =
      leaf.reduction < 0
          ? nest_.shape
          : ir::join(nest_.shape, nest_.nodes[nest_.reductions[leaf.reduction]].extents);
  std::int64_t reach = std::abs(leaf.constant);
  for (int axis = 0; axis < ir::count(strides); ++axis) {
    reach += std::abs(strides[axis]) * lengths[axis];
  }
  const DType dtype = reach <= INT32_MAX ? i32 : i64;
  Term sum = builder_.literal(dtype, leaf.constant + (lane > 0 ? lane * strides.back() : 0));
  for (int axis = 0; axis < ir::count(strides); ++axis) {
    if (strides[axis] != 0) sum = sum + cast(place_.coordinates[axis], dtype) * strides[axis];
  }
  return leaf.args.empty() ? sum : cast(sum, i64) + value(leaf.args[0], lane);
}

}  // namespace weft::backends::cuda
