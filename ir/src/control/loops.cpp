// The front ends of scan, while_loop, fori_loop and associative_scan.
#include <weft/control.h>

#include <limits>

#include "ir/src/control/carry.h"
#include "ir/src/control/pieces.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/origin.h"
#include "ir/src/ops/operands.h"
#include "ir/src/trace/accumulation.h"
#include "ir/src/trace/build.h"

namespace weft::ir {
namespace {

using detail::Outline;
using detail::Scalar;

/// The position of `axis`, which may be negative, in each of the arrays.
AxisList scanned_axes(const Outline& xs, int axis) {
  return each(range(0, count(xs.leaves)), [&](int i) {
    const Type& type = xs.leaves[i].type();
    if (axis < -type.rank() || axis >= type.rank()) {
      fail(xs.paths[i], " is ", type, ", which has no axis ", axis, " to scan along.\n",
           "  Capture a value that every step shares, instead of passing it in xs.");
    }
    return axis < 0 ? axis + type.rank() : axis;
  });
}

/// The one length that the arrays, of which there is at least one, have along their `axes`.
std::int64_t common_length(const Outline& xs, const AxisList& axes) {
  const std::int64_t length = xs.leaves[0].shape()[axes[0]];
  for (int i = 1; i < count(xs.leaves); ++i) {
    if (const std::int64_t other = xs.leaves[i].shape()[axes[i]]; other != length) {
      fail("the lengths differ: ", xs.paths[0], " (", xs.leaves[0].type(), ") has ", length,
           " steps and ", xs.paths[i], " (", xs.leaves[i].type(), ") has ", other, ".\n",
           "  Give every array in xs the same length along the scanned axis.");
    }
  }
  return length;
}

std::int64_t scan_length(const Outline& xs, std::optional<std::int64_t> asked) {
  if (xs.leaves.empty()) {
    if (!asked) fail("xs has no arrays to take the length from.\n  Pass {.length = n}.");
    if (*asked < 0) fail("the length is ", *asked, ", but cannot be negative.");
    return *asked;
  }
  const std::int64_t length = common_length(xs, scanned_axes(xs, 0));
  if (asked && *asked != length) {
    fail("the length is given as ", *asked, ", but ", xs.paths[0], " (", xs.leaves[0].type(),
         ") has ", length, " steps.\n  Leave the length out, or slice xs.");
  }
  return length;
}

Checkpointing checkpointing(const Checkpoint& asked) {
  switch (asked.kind) {
    case Checkpoint::Kind::kNone: return {};
    case Checkpoint::Kind::kAutomatic: return {.automatic = true};
    case Checkpoint::Kind::kEvery:
      if (asked.amount < 1)
        fail("checkpoints are ", asked.amount, " steps apart; pass at least 1.");
      return {.steps = asked.amount};
    case Checkpoint::Kind::kWithin:
      if (asked.amount < 1) fail("the budget is ", asked.amount, " bytes; pass at least 1.");
      return {.bytes = asked.amount};
  }
  fail("there is no kind of checkpoint number ", static_cast<int>(asked.kind), ".");
}

void check_bound(const Operand& bound) {
  if (const std::optional<Scalar>& number = bound.number()) {
    const bool fits = number->kind == Scalar::Kind::kSigned ||
                      (number->kind == Scalar::Kind::kUnsigned &&
                       number->integer <= std::numeric_limits<std::int64_t>::max());
    if (!fits) fail("a bound must be an integer that fits i64, not ", number->real, ".");
  } else if (const Type type = bound.array().type(); !is_integer(type.dtype) || type.rank() != 0) {
    fail("a bound must be an integer scalar, not ", type, ".");
  }
}

/// The dtype that a bound asks of the counter: its own, unless it is a number.
std::optional<DType> preferred_dtype(const Operand& bound) {
  return is_number(bound) ? std::nullopt : std::optional(bound.array().dtype());
}

bool suits(DType dtype, const Operand& bound) {
  if (const std::optional<Scalar>& number = bound.number()) return fits(*number, dtype);
  const Array x = bound.array();
  return x.dtype() == dtype || (is_number(x) && fits(*Value::number_of(x), dtype) == true);
}

/// The dtype of a bound that is an array, or else i32; but i64 if that does not suit both.
DType counter_dtype(const Operand& lower, const Operand& upper) {
  const DType dtype = preferred_dtype(lower).value_or(preferred_dtype(upper).value_or(i32));
  return suits(dtype, lower) && suits(dtype, upper) ? dtype : i64;
}

std::int64_t trip_count(const Scalar& lower, const Scalar& upper) {
  const auto from = static_cast<std::int64_t>(lower.integer);
  const auto to = static_cast<std::int64_t>(upper.integer);
  std::int64_t trips = 0;
  if (from < to && __builtin_sub_overflow(to, from, &trips)) {
    fail("there are too many steps from ", from, " to ", to, ".");
  }
  return trips;
}

Arrays fori(const Operand& lower, const Operand& upper, detail::FlatCall& call,
            const Outline& initial, const ForiOptions& options) {
  const Checkpointing checkpoint = checkpointing(options.checkpoint);
  check_bound(lower);
  check_bound(upper);
  const DType dtype = counter_dtype(lower, upper);
  const Array start = cast(lower, dtype);
  // Between numbers it is a number, so that `i * dt` keeps its digits.
  const Array counter = is_number(lower) && is_number(upper) ? as_number(start, dtype) : start;
  const Carry carry(call, initial, join(Types{start.type()}, types_of(initial.leaves)), {counter});
  // The counter is a carry and not an x, so that a long loop needs no long array.
  const Arrays state = join(Arrays{start}, carry.initial());
  const Traced& body = carry.step();
  const Traced step = ir::trace(types_of(state), [&](const Arrays& in) {
    return join(Arrays{map(ScalarOp::kAdd, {in[0], constant(dtype, 1)})},
                inline_graph(*body.graph, join(body.captures, in)));
  });
  const Watch watch{options.progress, /*hidden=*/1};
  if (lower.number() && upper.number()) {
    ScanAttrs attrs{trip_count(*lower.number(), *upper.number()), count(step.captures),
                    count(state)};
    attrs.checkpoint = checkpoint;
    return carry.finish(sublist(bind_watched_scan(attrs, step, state, watch), 1));
  }
  if (checkpoint.is_on()) {
    fail("checkpoints need a known number of steps, but a bound is an Array.\n",
         "  Pass C++ integers, or leave the option out: a while loop keeps its own checkpoints.");
  }
  const Array end = cast(upper, dtype);
  const auto test = [&](const Arrays& in) { return Arrays{map(ScalarOp::kLess, {in[0], end})}; };
  return carry.finish(
      sublist(bind_watched_while(ir::trace(types_of(state), test), step, state, watch), 1));
}

}  // namespace
}  // namespace weft::ir

namespace weft::detail {

void check_carry_structure(const char* op, const Outline& in, const Outline& out, Location where) {
  const ir::OpScope scope(op, where);
  if (in.structure != out.structure) {
    ir::fail("the carry changes structure: it goes in with ", in.leaves.size(),
             " arrays and comes out with ", out.leaves.size(), ".\n",
             "  Keep its lengths, keys and static values the same in every step.");
  }
}

Leaves run_scan(FlatCall& step, const Outline& initial, const Outline& xs,
                const ScanOptions& options, Location where) {
  const ir::OpScope scope("scan", where);
  const ir::OriginScope origin(ir::Role::kSteps, 1);
  if (options.unroll < 1) ir::fail("unroll is ", options.unroll, ", but must be at least 1.");
  const std::int64_t length = ir::scan_length(xs, options.length);
  const ir::Types elements = ir::each(ir::types_of(xs.leaves), ir::unstacked);
  const ir::Carry carry(step, initial, ir::join(ir::types_of(initial.leaves), elements));
  const ir::Traced& body = carry.step();
  ir::ScanAttrs attrs{length, ir::count(body.captures), ir::count(initial.leaves), options.reverse};
  attrs.checkpoint = ir::checkpointing(options.checkpoint);
  return carry.finish(
      ir::bind_watched_scan(attrs, body, ir::join(carry.initial(), xs.leaves), {options.progress}));
}

Leaves run_while(FlatCall& test, FlatCall& step, const Outline& initial,
                 const WhileOptions& options, Location where) {
  const ir::OpScope scope("while_loop", where);
  const ir::OriginScope origin(ir::Role::kSteps, 1);
  const ir::Carry carry(step, initial, ir::types_of(initial.leaves));
  const ir::Traced traced_test = carry.trace_on_carry(test);
  if (const ir::Types got = traced_test.graph->result_types(); got != ir::Types{{boolean, {}}}) {
    ir::fail("the test must return one bool scalar, but returns ", got, ".\n",
             "  Compare a number with 0, and reduce an array with any or all.");
  }
  return carry.finish(
      ir::bind_watched_while(traced_test, carry.step(), carry.initial(), {options.progress}));
}

Leaves run_fori(const Operand& lower, const Operand& upper, FlatCall& step, const Outline& initial,
                const ForiOptions& options) {
  const ir::OpScope scope("fori_loop", lower.where());
  const ir::OriginScope origin(ir::Role::kSteps, 1);
  return ir::fori(lower, upper, step, initial, options);
}

Leaves run_associative_scan(FlatCall& combine, const Outline& carry, const Outline& xs,
                            const AssociativeScanOptions& options, Location where) {
  const ir::OpScope scope("associative_scan", where);
  if (xs.leaves.empty()) ir::fail("xs has no arrays to scan.");
  const ir::AxisList axes = ir::scanned_axes(xs, options.axis);
  ir::common_length(xs, axes);
  const std::vector<int> leaves = ir::range(0, ir::count(axes));
  const Leaves stacks =
      ir::each(leaves, [&](int i) { return ir::move_axis(xs.leaves[i], axes[i], 0); });
  const ir::Types element = ir::each(ir::types_of(stacks), ir::unstacked);
  const ir::Traced body = ir::Carry(combine, carry, ir::join(element, element)).step();
  const ir::AssociativeScanAttrs attrs{ir::count(body.captures), options.reverse};
  const Leaves wide =
      ir::each(ir::join(body.captures, stacks), [](const Array& x) { return ir::accumulable(x); });
  const Leaves results =
      ir::bind({ir::Op::kAssociativeScan, attrs, {ir::accumulating(body.graph, 1)}}, wide);
  return ir::each(leaves, [&](int i) {
    return ir::move_axis(ir::convert(results[i], stacks[i].dtype()), 0, axes[i]);
  });
}

}  // namespace weft::detail
