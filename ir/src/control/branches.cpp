// The front ends of cond and switch_. A cond is a switch over {if_false, if_true}.
#include <weft/control.h>

#include <algorithm>

#include "ir/src/control/bind.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/origin.h"
#include "ir/src/ops/operands.h"
#include "ir/src/trace/build.h"
#include "ir/src/trace/user_function.h"

namespace weft::ir {
namespace {

using detail::Branch;
using detail::Branching;
using detail::Outline;

const char* op_name(Branching kind) { return kind == Branching::kCond ? "cond" : "switch_"; }

std::string branch_name(Branching kind, int index) {
  if (kind == Branching::kSwitch) return cat("branch ", index);
  return index == 0 ? "if_false" : "if_true";
}

void check_structures(Branching kind, const std::vector<Branch>& branches) {
  const Outline& first = branches[0].result;
  for (int k = 1; k < count(branches); ++k) {
    const Outline& other = branches[k].result;
    if (first.structure == other.structure) continue;
    fail("the branches return different structures: ", branch_name(kind, k), " has ",
         other.leaves.size(), " arrays and ", branch_name(kind, 0), " has ", first.leaves.size(),
         ".\n  Return the same lengths, keys and static values from every branch.");
  }
}

/// What one leaf of the result is, whichever branch runs.
struct Leaf {
  DType dtype;
  bool is_number;
};

/// The arrays that the branches return must agree, and the numbers take their dtype.
Leaf common_leaf(Branching kind, const std::vector<Branch>& branches, int i) {
  const Arrays leaves = each(branches, [&](const Branch& b) { return b.result.leaves[i]; });
  const auto first_array =
      std::ranges::find_if_not(leaves, [](const Array& x) { return is_number(x); });
  const bool all_numbers = first_array == leaves.end();
  const int lead = all_numbers ? 0 : static_cast<int>(first_array - leaves.begin());
  const DType dtype = all_numbers ? common_dtype(leaves) : leaves[lead].dtype();
  for (int k = 0; k < count(leaves); ++k) {
    const Array& x = leaves[k];
    if (x.shape() == leaves[lead].shape() &&
        (all_numbers || x.dtype() == dtype || adopts(x, dtype)))
      continue;
    fail("the branches return different types: ", branches[0].result.paths[i], " is ", x.type(),
         " from ", branch_name(kind, k), " and ", leaves[lead].type(), " from ",
         branch_name(kind, lead), ".\n  Return the same shape and dtype from every branch.");
  }
  return {dtype, all_numbers && leaves[0].rank() == 0};
}

/// Makes the branches agree on the form of each number that goes in or comes out.
Arrays bind_with_numbers(const Array& index, const std::vector<Branch>& branches,
                         const Arrays& operands, const std::vector<Leaf>& leaves) {
  ResultNumbers shared;
  const auto adapted = [&](const Branch& branch) {
    return ir::trace(types_of(operands), [&](Arrays in) {
      for (int i = 0; i < count(in); ++i) {
        if (is_scalar_number(operands[i])) in[i] = operands[i];
      }
      const Traced& own = Traced::of(branch.function);
      const Arrays out = inline_graph(*own.graph, inputs_for(own, in));
      const int num_leaves = count(leaves);
      int extra = num_leaves;
      return shared.to_outputs(each(range(0, num_leaves), [&](int i) {
        const Array& digits = out[is_number(branch.result.leaves[i]) ? extra++ : i];
        const auto [dtype, stays_number] = leaves[i];
        Array plain = convert(out[i].dtype() == dtype ? out[i] : digits, dtype);
        if (!stays_number) return plain;
        return Number::wrap(
            {.settled = plain, .exact = convert(digits, exact_dtype(dtype)), .chosen = true});
      }));
    });
  };
  const Arrays outputs = bind_cond(index, each(branches, adapted), operands);
  return shared.to_leaves(outputs);
}

Array index_of_predicate(const Array& pred) {
  if (pred.rank() != 0 || !is(pred.dtype(), kOrderedKinds)) {
    fail("the predicate must be a bool or real scalar, not ", pred.type(), ".\n",
         "  To choose element by element use where, or vmap over the cond.");
  }
  return convert(convert(pred, boolean), i32);
}

Array narrowed_index(const Array& index, int num_branches) {
  if (index.rank() != 0 || !is(index.dtype(), kBitwiseKinds)) {
    fail("the index must be an integer scalar, not ", index.type(), ".\n",
         "  To choose element by element, vmap over the switch_.");
  }
  const DType dtype = index.dtype();
  if (dtype == i32 || byte_width(dtype) < byte_width(i32)) return convert(index, i32);
  // Clamped first, because narrowing would wrap.
  const Array at_least_0 = map(ScalarOp::kMax, {index, constant(dtype, 0)});
  return convert(map(ScalarOp::kMin, {at_least_0, constant(dtype, num_branches - 1)}), i32);
}

}  // namespace
}  // namespace weft::ir

namespace weft::detail {

Function trace_branch(Branching kind, FlatCall& branch, Location where) {
  const ir::OpScope scope(ir::op_name(kind), where);
  ir::check_devices(branch);
  // The exact form of each number in the result is one more output.
  const auto body = [&](const ir::Arrays& in) {
    const ir::Arrays leaves = ir::call_user(branch, in);
    const ir::Mask numbers = ir::each(leaves, [](const Array& x) { return ir::is_number(x); });
    return ir::join(leaves, ir::each(ir::filter(leaves, numbers), ir::exact));
  };
  return ir::Traced::wrap(ir::trace_like(branch.arguments, ir::types_of(branch.arguments), body));
}

Leaves run_branches(Branching kind, const Operand& selector, const std::vector<Branch>& branches,
                    const Leaves& operands) {
  const ir::OpScope scope(ir::op_name(kind), selector.where());
  if (branches.empty()) ir::fail("there must be at least one branch.");
  ir::check_structures(kind, branches);
  const auto leaves = ir::each(ir::range(0, ir::count(branches[0].result.leaves)),
                               [&](int i) { return ir::common_leaf(kind, branches, i); });
  const ir::OriginScope origin(
      kind == Branching::kSwitch ? ir::Role::kIndexBelow : ir::Role::kPlain, ir::count(branches));
  const Array index = kind == Branching::kCond
                          ? ir::index_of_predicate(selector.array())
                          : ir::narrowed_index(selector.array(), ir::count(branches));
  const auto has_number = [](const Leaves& list) {
    return std::ranges::any_of(list, [](const Array& x) { return ir::is_number(x); });
  };
  const auto returns_number = [&](const Branch& b) { return has_number(b.result.leaves); };
  if (has_number(operands) || std::ranges::any_of(branches, returns_number)) {
    return ir::bind_with_numbers(index, branches, operands, leaves);
  }
  auto traced = ir::each(branches, [](const Branch& b) { return ir::Traced::of(b.function); });
  return ir::bind_cond(index, std::move(traced), operands);
}

}  // namespace weft::detail
