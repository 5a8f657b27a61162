// Loops and branches. A carry has one buffer, which the body reads, and is the destination for.
#include <algorithm>

#include "backends/src/lower/rules.h"
#include "backends/src/machine/work.h"
#include "ir/src/analysis/sources.h"

namespace weft::backends {
namespace {

using Tensors = std::vector<Tensor>;

Tensors read_only(Frame& frame, const Vars& vars) {
  return ir::each(vars, [&](Var v) { return Tensor{frame[v].expr}; });
}

Tensors as_arguments(const std::vector<View>& carry, bool writable) {
  return ir::each(carry, [&](const View& view) { return Tensor{load(view), writable}; });
}

std::vector<int> buffers_of(const std::vector<View>& views) {
  return ir::each(views, [](const View& view) { return view.base.buffer; });
}

std::vector<View> start_carry(Frame& frame, const Equation& loop, const Vars& initial) {
  std::vector<View> carry;
  carry.reserve(initial.size());
  for (int i = 0; i < ir::count(initial); ++i) {
    carry.push_back(frame.define_as_update(loop.outputs[i], initial[i]));
  }
  return carry;
}

/// The row of `stack` that the current trip of the Loop at `depth` works on.
View current_row(View stack, int depth, const ir::ScanAttrs& scan) {
  std::int64_t bytes = stack.strides[0] * ir::byte_width(stack.dtype);
  stack.strides = ir::erased(stack.strides, 0);
  if (bytes == 0) return stack;
  if (scan.reverse) {
    stack.base.offset += (scan.length - 1) * bytes;
    bytes = -bytes;
  }
  stack.base.strides.resize(depth);
  stack.base.strides.push_back(bytes);
  return stack;
}

/// As `current_row`, for a formula. Where that uses the row's number, a table supplies it.
ExprPtr current_row(PlanBuilder& plan, const ExprPtr& stack, const ir::ScanAttrs& scan) {
  const int depth = plan.loop_depth();
  return substitute(stack, [&](const Expr& leaf) -> ExprPtr {
    if (leaf.kind == Expr::Kind::kLoad) {
      return load(current_row(leaf.view, depth, scan), leaf.args.empty() ? nullptr : leaf.args[0]);
    }
    if (leaf.kind != Expr::Kind::kIndex) return nullptr;
    View row = leaf.view;
    row.strides = ir::erased(row.strides, 0);
    if (!leaf.varies_along(0)) return linear_index(leaf.dtype, row);
    View table = plan.emit_counter({leaf.dtype, leaf.view.strides[0]}, scan.length);
    table.strides.resize(leaf.view.strides.size());
    return apply(ScalarOp::kAdd, leaf.dtype,
                 {linear_index(leaf.dtype, row), load(current_row(table, depth, scan))});
  });
}

/// Whether each step would take a vector's elements from as many lines, and a turned copy of the
/// whole stack would stay in cache.
bool is_better_turned(const PlanBuilder& plan, const Type& stack, const View& view) {
  return plan.machine().register_rows > 0 && stack.rank() > 1 && view.strides[0] == 1 &&
         stack.shape[0] >= kCpu.line_elements() &&
         product(ir::erased(stack.shape, 0)) >= kCpu.lanes && stack.bytes() <= kCpu.far_bytes / 2;
}

/// For each result of a cond, an operand whose memory it should take over, or -1. No two are alike.
std::vector<int> updated_operands(const Equation& cond) {
  std::vector<int> operands;
  for (const ir::Source& source : ir::common_sources(cond.bodies)) {
    const bool is_free = source.view.is_identity() && !ir::contains(operands, source.param);
    operands.push_back(is_free ? source.param : -1);
  }
  return operands;
}

/// One for each thread; or fewer, if the last round of trips would leave threads idle that the
/// kernels inside could use.
int count_workers(const PlanBuilder& plan, std::int64_t trips, const Graph& body) {
  const int threads = plan.threads();
  int best = static_cast<int>(std::min<std::int64_t>(threads, trips));
  const auto is_shared = [&](const Equation& e) {
    return e.op == Op::kDot && work(body, e) > threads * plan.machine().dispatch_work();
  };
  double shared = 0;
  for (const Equation& e : body.equations) shared += is_shared(e) ? work(body, e) : 0;
  // Sharing a kernel is not free.
  constexpr double kEfficiency = 0.9;
  const double alone = work(body) - shared;
  const auto time = [&](int workers) {
    const int each = threads / workers;
    return static_cast<double>(ceil_div(trips, workers)) *
           (alone + shared / (1 + kEfficiency * (each - 1)));
  };
  for (int workers = best - 1; workers > 0; --workers)
    best = time(workers) < time(best) ? workers : best;
  return best;
}

}  // namespace

void lower_scan(Frame& frame, const Equation& equation) {
  PlanBuilder& plan = frame.plan();
  const auto& scan = equation.as<ir::ScanAttrs>();
  const int first_x = scan.num_consts + scan.num_carry;
  const Vars consts = ir::sublist(equation.inputs, 0, scan.num_consts);
  const Vars xs = ir::sublist(equation.inputs, first_x);
  for (const Var v : consts) {
    const Expr& x = *frame[v].expr;
    const ExprPtr narrow = narrow_source(frame[v].expr);
    if (scan.parallel && plan.machine().has_blas && narrow && narrow->is_stored()) continue;
    if (x.cost > 0 || x.reduces || !x.buffers.empty()) frame.stored(v);
  }
  for (const Var v : xs) {
    const Expr& x = *frame.repeatable(v);
    if (!scan.parallel && x.is_stored() && is_better_turned(plan, frame.type(v), x.view))
      frame.dense(v);
  }
  const std::vector<View> carry =
      start_carry(frame, equation, ir::sublist(equation.inputs, scan.num_consts, first_x));

  const int depth = plan.loop_depth();
  Tensors arguments = ir::join(read_only(frame, consts), as_arguments(carry, true));
  for (const Var v : xs) arguments.push_back({current_row(plan, frame[v].expr, scan)});
  std::vector<View> destinations = carry;
  std::vector<std::pair<Var, Store>> turned;
  for (const Var v : ir::sublist(equation.outputs, scan.num_carry)) {
    View stack = frame.define_empty(v);
    if (!scan.parallel && is_better_turned(plan, frame.type(v), stack)) {
      const View whole = std::exchange(stack, plan.allocate(frame.type(v)));
      turned.emplace_back(v, Store{load(whole), load(stack)});
    }
    destinations.push_back(current_row(stack, depth, scan));
  }
  if (scan.length == 0) return;

  const int workers = scan.parallel ? count_workers(plan, scan.length, *equation.bodies[0]) : 1;
  Block body = plan.nested({scan.length, true, scan.parallel, buffers_of(destinations), workers},
                           [&] { lower_body(plan, *equation.bodies[0], arguments, destinations); });
  plan.emit({Loop{scan.length, workers, std::move(body), scan.parallel}});
  for (const auto& [v, store] : turned) plan.emit(frame.type(v).shape, store);
}

void lower_while(Frame& frame, const Equation& equation) {
  PlanBuilder& plan = frame.plan();
  const int num_consts = equation.as<ir::WhileAttrs>().num_consts;
  const Vars consts = ir::sublist(equation.inputs, 0, num_consts);
  for (const Var v : consts) frame.repeatable(v);
  const std::vector<View> carry =
      start_carry(frame, equation, ir::sublist(equation.inputs, num_consts));
  const View flag = plan.allocate({boolean, {}});

  const auto block = [&](const Graph& graph, bool writable, const std::vector<View>& destinations) {
    const Tensors arguments = ir::join(read_only(frame, consts), as_arguments(carry, writable));
    return plan.nested({.trips = kAssumedWhileTrips, .written = buffers_of(carry)},
                       [&] { lower_body(plan, graph, arguments, destinations); });
  };
  plan.emit({While{block(*equation.bodies[0], false, {flag}), flag.base,
                   block(*equation.bodies[1], true, carry)}});
}

void lower_cond(Frame& frame, const Equation& equation) {
  PlanBuilder& plan = frame.plan();
  const Vars operands = ir::sublist(equation.inputs, 1);
  frame.stored(equation.inputs[0]);
  for (const Var v : operands) frame.repeatable(v);

  const std::vector<int> sources = updated_operands(equation);
  std::vector<View> destinations(sources.size());
  for (int slot = 0; slot < ir::count(sources); ++slot) {
    if (sources[slot] >= 0) {
      destinations[slot] = frame.define_as_update(equation.outputs[slot], operands[sources[slot]]);
    }
  }
  Tensors arguments = read_only(frame, operands);
  for (int slot = 0; slot < ir::count(sources); ++slot) {
    if (sources[slot] >= 0) {
      arguments[sources[slot]] = {load(destinations[slot]), true};
    } else {
      destinations[slot] = frame.define_empty(equation.outputs[slot]);
    }
  }

  Branch branch{frame[equation.inputs[0]].expr->view.base};
  for (const GraphPtr& graph : equation.bodies) {
    branch.cases.push_back(plan.nested({.written = buffers_of(destinations)},
                                       [&] { lower_body(plan, *graph, arguments, destinations); }));
  }
  plan.emit({std::move(branch)});
}

}  // namespace weft::backends
