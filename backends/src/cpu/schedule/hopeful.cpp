#include "backends/src/cpu/schedule/hopeful.h"

#include <algorithm>
#include <utility>

namespace weft::backends::cpu {
namespace {

/// Whether a NaN operand makes it NaN, and the sign of a zero operand matters only to a zero.
bool passes_nan_on(const Node& node) {
  return node.kind == Expr::Kind::kApply && ir::is_float(node.dtype) &&
         (node.op == ScalarOp::kAdd || node.op == ScalarOp::kSub || node.op == ScalarOp::kNeg ||
          node.op == ScalarOp::kMul || node.op == ScalarOp::kScale);
}

/// A sum that loads two new elements for each term has time to take care, and is less code so.
bool waits_for_memory(const FlatNest& nest, const Node& sum) {
  const auto is_streamed = [&](const Node& node) {
    return node.reduction == sum.reduction && node.kind == Expr::Kind::kLoad &&
           node.axes == sum.axes && !ir::contains(node.reduced_strides, 0);
  };
  return std::ranges::count_if(nest.nodes, is_streamed) >= 2;
}

/// Makes plain the products whose NaN would reach node `sum`, and says if there were any.
bool drop_care(FlatNest& nest, int sum) {
  bool dropped = std::exchange(nest.nodes[sum].zero_wins, false);
  Mask hidden(sum);
  for (int i = sum - 1; i >= 0; --i) {
    Node& node = nest.nodes[i];
    if (node.reduction != nest.nodes[sum].reduction) continue;
    if (hidden[i] || !passes_nan_on(node)) {
      for (const int arg : node.args) hidden[arg] = true;
    } else if (node.op == ScalarOp::kScale) {
      node.op = ScalarOp::kMul;
      dropped = true;
    }
  }
  return dropped;
}

}  // namespace

HopefulNest hopeful(const FlatNest& exact) {
  HopefulNest result{exact};
  for (const int r : exact.reductions) {
    const Node& sum = exact.nodes[r];
    if (sum.op != ScalarOp::kAdd || !ir::is_float(sum.dtype) || waits_for_memory(exact, sum))
      continue;
    if (drop_care(result.nest, r)) result.doubtful.push_back(r);
  }
  return result;
}

}  // namespace weft::backends::cpu
