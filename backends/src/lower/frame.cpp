#include "backends/src/lower/frame.h"

#include <algorithm>
#include <utility>

#include "ir/src/analysis/order.h"
#include "ir/src/analysis/sources.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends {
namespace {

constexpr int kMaxCheapCost = ir::kCheapCost;

bool is_heavy(const Equation& equation) {
  return equation.op == Op::kDot || equation.op == Op::kReduce || !equation.bodies.empty();
}

/// Whether it is a view, or adds to a parameter that nothing else reads, as to a loop's running
/// sum.
bool follows_at_once(const Graph& graph, const Equation& equation, const std::vector<int>& uses) {
  const auto is_total = [&](Var v) { return v < graph.num_params && uses[v] == 1; };
  return equation.op == Op::kTranspose ||
         (equation.is(ScalarOp::kAdd) && is_total(equation.inputs[0]));
}

/// What can fuse with a product comes right after it.
std::vector<const Equation*> lowering_order(const Graph& graph) {
  const std::vector<int> uses = ir::use_counts(graph);
  return ir::readers_first(
      graph, [&](const Equation& equation) { return follows_at_once(graph, equation, uses); });
}

}  // namespace

bool is_cheap(const ExprPtr& x) {
  if (x->reduces || x->cost > kMaxCheapCost) return false;
  // Operands that repeat along some axis stay in cache or in registers, as in an outer product.
  int full_operands = 0;
  for_each_load(x, [&](const Expr& leaf, bool) { full_operands += leaf.axes == x->axes ? 1 : 0; });
  return x->cost == 0 || full_operands == 0 || (full_operands == 1 && x->cost <= 2);
}

Var updated_from(const Equation& equation, Var v) {
  if (equation.op == Op::kScatter) return equation.inputs[0] == v ? equation.outputs[0] : -1;
  const int carry = ir::position(ir::pick(equation.inputs, ir::carried_inputs(equation)), v);
  return carry < 0 ? -1 : equation.outputs[carry];
}

Frame::Frame(PlanBuilder& plan, const Graph& graph, std::vector<View> destinations)
    : plan_(plan),
      graph_(graph),
      order_(lowering_order(graph)),
      heavy_before_(1),
      values_(graph.types.size()),
      uses_(graph.types.size()),
      destinations_(std::move(destinations)),
      claimed_(destinations_.size()),
      written_(destinations_.size()) {
  for (int i = 0; i < ir::count(order_); ++i) {
    heavy_before_.push_back(heavy_before_.back() + (is_heavy(*order_[i]) ? 1 : 0));
    for (const Var v : order_[i]->inputs) {
      Uses& uses = uses_[v];
      ++uses.left;
      if (uses.equations.empty() || uses.equations.back() != i) uses.equations.push_back(i);
    }
  }
  for (int slot = 0; slot < ir::count(graph.results); ++slot) {
    Uses& uses = uses_[graph.results[slot]];
    ++uses.left;
    uses.slots.push_back(slot);
  }
}

void Frame::run(const std::vector<Tensor>& arguments,
                absl::FunctionRef<void(const Equation&)> rule) {
  for (Var v = 0; v < graph_.num_params; ++v) define(v, arguments[v]);
  for (Var v = 0; v < graph_.num_params; ++v) place_results(v);
  for (int position = 0; position < ir::count(order_); ++position) {
    const Equation& equation = *order_[position];
    current_ = &equation;
    const ir::SiteOverride site({ir::name(equation.op), equation.where});
    // An output that nobody uses still occupies its memory while the equation runs.
    for (const Var v : equation.outputs) ++uses_[v].left;
    const auto is_empty = [&](Var v) { return type(v).size() == 0; };
    if (std::all_of(equation.outputs.begin(), equation.outputs.end(), is_empty) &&
        !ir::has_effects(equation)) {
      for (const Var v : equation.outputs) define(v, {});
    } else {
      rule(equation);
    }
    for (const Var v : std::exchange(taken_, {})) ++uses_[v].left;
    for (const Var v : ir::join(equation.inputs, equation.outputs)) --uses_[v].left;
    for (const Var v : equation.outputs) settle(v, position);
  }
  write_results();
}

std::optional<std::vector<const Equation*>> Frame::only_users(Var v) const {
  if (!uses_[v].slots.empty()) return std::nullopt;
  return ir::pick(order_, uses_[v].equations);
}

void Frame::define(Var v, Tensor tensor) {
  if (type(v).size() == 0) tensor = {literal(ir::Literal{type(v).dtype})};
  for (const int buffer : tensor.expr->buffers) readers_[buffer].push_back(v);
  values_[v] = std::move(tensor);
}

void Frame::settle(Var v, int position) {
  place_results(v);
  if (uses_[v].left > 0 && !worth_deferring(v, position)) stored(v);
}

/// Whether it narrows an array for several loops or products, each of which would make its own copy
/// for a library.
bool Frame::is_stored_by_several(Var v) const {
  const Expr& x = *values_[v].expr;
  const auto stores_it = [&](int user) {
    return order_[user]->op == Op::kDot || order_[user]->op == Op::kScan;
  };
  return plan_.machine().has_blas && x.kind == Expr::Kind::kApply && ir::is_half(x.dtype) &&
         std::ranges::count_if(uses_[v].equations, stores_it) > 1;
}

/// Whether it is too large to stay near, and computing it for each use takes less time than writing
/// it out and reading it back would.
bool Frame::is_cheaper_than_memory(Var v) const {
  const Machine& machine = plan_.machine();
  const ExprPtr& x = values_[v].expr;
  const int width = ir::byte_width(x->dtype);
  if (x->reduces || x->cost > 2 * width * machine.instructions_per_byte ||
      type(v).bytes() <= machine.far_bytes / 2) {
    return false;
  }
  int read = 0;
  for_each_load(x, [&](const Expr& leaf, bool) {
    read += leaf.axes == x->axes ? ir::byte_width(leaf.dtype) : 0;
  });
  const auto stores_it = [&](int user) {
    return order_[user]->op == Op::kDot || !order_[user]->bodies.empty();
  };
  return read <= width && uses_[v].slots.empty() &&
         std::ranges::none_of(uses_[v].equations, stores_it);
}

bool Frame::worth_deferring(Var v, int position) const {
  const Expr& x = *values_[v].expr;
  const Uses& uses = uses_[v];
  if (x.size > kMaxFormulaSize / 2 || is_stored_by_several(v)) return false;
  if (is_cheap(values_[v].expr) || is_cheaper_than_memory(v)) return true;
  if (uses.equations.size() + uses.slots.size() > 1) return false;
  if (uses.equations.empty()) return true;
  // Until its use, a formula keeps alive all that it reads.
  if (heavy_before_[uses.equations[0]] == heavy_before_[position + 1]) return true;
  const auto scratch = [&](int buffer) { return plan_.is_scratch(buffer); };
  return !x.reduces && std::count_if(x.buffers.begin(), x.buffers.end(), scratch) <= 1;
}

Type Frame::compact_type(Var v) const {
  Type compact = type(v);
  for (int axis = 0; axis < compact.rank(); ++axis) {
    if (!values_[v].expr->varies_along(axis)) compact.shape[axis] = 1;
  }
  return compact;
}

bool Frame::holds(const View& view, Var v) const {
  const Expr& x = *values_[v].expr;
  return type(v).size() == 0 || (x.is_stored() && x.view == view);
}

void Frame::write(const View& view, Var v) {
  plan_.emit(type(v).shape, {load(view), values_[v].expr});
}

void Frame::evict(Var v) {
  const Type compact = compact_type(v);
  const ExprPtr target = load(plan_.allocate_for_vectors(compact));
  plan_.emit(compact.shape, {target, values_[v].expr});
  define(v, {target, compact == type(v)});
}

const View& Frame::stored(Var v) {
  if (!values_[v].expr->is_stored()) {
    const std::optional<View> destination =
        compact_type(v) == type(v) ? claim_destination(v, {values_[v].expr, v}) : std::nullopt;
    if (destination) {
      write(*destination, v);
      define(v, {load(*destination), true});
    } else {
      evict(v);
    }
  }
  return values_[v].expr->view;
}

View Frame::dense(Var v) {
  const Expr& x = *values_[v].expr;
  if (x.is_stored() && x.view.strides == dense_view(type(v), 0).strides) return x.view;
  View view = plan_.allocate(type(v));
  move_to(view, type(v), v);
  return view;
}

View Frame::indexable(Var v) {
  if (!values_[v].expr->is_stored() && plan_.repeats(values_[v].expr) > 1) {
    move_to(plan_.allocate_for_vectors(compact_type(v)), compact_type(v), v);
  }
  return stored(v);
}

/// Computes it into a new buffer of type `kept`, before the loops in which it does not change.
void Frame::move_to(const View& view, const Type& kept, Var v) {
  const Store store{load(view), values_[v].expr};
  const bool hoists = plan_.repeats(store.value) > 1;
  if (hoists) {
    plan_.emit_hoisted(kept.shape, store);
  } else {
    plan_.emit(kept.shape, store);
  }
  define(v, {store.target, !hoists});
}

const ExprPtr& Frame::repeatable(Var v) {
  if (!is_cheap(values_[v].expr)) stored(v);
  return values_[v].expr;
}

Vars Frame::live_readers(int buffer) {
  Vars& readers = readers_[buffer];
  std::erase_if(readers, [&](Var v) {
    return uses_[v].left == 0 || !ir::contains(values_[v].expr->buffers, buffer);
  });
  std::sort(readers.begin(), readers.end());
  readers.erase(std::unique(readers.begin(), readers.end()), readers.end());
  return readers;
}

void Frame::evict_readers(int buffer) {
  for (const Var v : live_readers(buffer)) evict(v);
}

View Frame::define_empty(Var v) {
  const std::optional<View> destination = claim_destination(v, {});
  View view = destination ? *destination
                          : plan_.allocate_for_vectors(type(v), current_->op == Op::kScan ? 1 : 0);
  define(v, {load(view), true});
  return view;
}

View Frame::define_empty_if(Var v, absl::FunctionRef<bool(const View&)> suits,
                            absl::FunctionRef<View()> otherwise) {
  const std::optional<Offer> offer = find_destination(v, {});
  View view = offer && suits(offer->view) ? *claim(offer, {}) : otherwise();
  define(v, {load(view), true});
  return view;
}

View Frame::define_dense(Var v) {
  return define_empty_if(
      v, [&](const View& view) { return view.strides == dense_view(type(v), 0).strides; },
      [&] { return plan_.allocate(type(v)); });
}

bool Frame::worth_taking_over(Var operand) {
  if (!values_[operand].writable || !plan_.options().reuse_buffers) return false;
  std::int64_t evicted_bytes = 0;
  for (const Var reader : live_readers(values_[operand].expr->view.base.buffer)) {
    if (ir::contains(current_->outputs, reader)) return false;  // it has no value to evict yet
    evicted_bytes += compact_type(reader).bytes();
  }
  return evicted_bytes < type(operand).bytes();
}

View Frame::define_as_update(Var v, Var operand) {
  --uses_[operand].left;
  taken_.push_back(operand);
  const Tensor old = values_[operand];
  if (worth_taking_over(operand)) {
    evict_readers(old.expr->view.base.buffer);
    define(v, old);
    return old.expr->view;
  }
  const bool is_carry = current_->op != Op::kScatter;
  std::optional<View> view;
  if (!is_carry || !keeps_carry_private(v)) view = claim_destination(v, {old.expr, -1, is_carry});
  if (!view) view = plan_.allocate_for_vectors(type(v));
  if (!holds(*view, operand)) write(*view, operand);
  if (old.expr->is_stored()) plan_.note_copy(type(v).bytes());
  define(v, {load(*view), true});
  return *view;
}

void Frame::write_results() {
  std::vector<int> pending;
  for (int slot = 0; slot < ir::count(destinations_); ++slot) {
    if (written_[slot]) continue;
    const Var v = graph_.results[slot];
    if (holds(destinations_[slot], v)) {
      --uses_[v].left;
    } else {
      pending.push_back(slot);
    }
  }
  const auto is_read = [&](int slot) {
    const Vars readers = live_readers(destinations_[slot].base.buffer);
    return !readers.empty() && readers != Vars{graph_.results[slot]};
  };
  const Mask read = ir::each(pending, is_read);
  for (const int slot : ir::join(ir::filter(pending, read, false), ir::filter(pending, read))) {
    const Var v = graph_.results[slot];
    const View& destination = destinations_[slot];
    const bool in_place =
        plan_.options().reuse_buffers && !reads_across(values_[v].expr, destination);
    if (in_place) --uses_[v].left;
    evict_readers(destination.base.buffer);
    if (!in_place) --uses_[v].left;
    if (values_[v].expr->is_stored()) plan_.note_copy(type(v).bytes());
    write(destination, v);
  }
}

}  // namespace weft::backends
