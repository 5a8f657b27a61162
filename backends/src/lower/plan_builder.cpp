#include "backends/src/lower/plan_builder.h"

#include <algorithm>
#include <utility>

#include "backends/src/plan/steps.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends {
namespace {

AxisList vector_order(const Type& type, int fixed) {
  AxisList order = ir::range(0, type.rank());
  AxisList movable = ir::range(fixed, type.rank());
  std::erase_if(movable, [&](int axis) { return type.shape[axis] == 1; });
  std::int64_t inside = 1;
  for (; !movable.empty() && type.shape[movable.back()] < kCpu.lanes; movable.pop_back())
    inside *= type.shape[movable.back()];
  if (movable.empty() || inside == 1 || inside > kCpu.lanes * kCpu.lanes ||
      type.shape[movable.back()] < kCpu.line_elements())
    return order;
  return ir::join(ir::erased(order, movable.back()), AxisList{movable.back()});
}

/// For each buffer, whether any step reads it.
Mask buffers_read(const Plan& plan, const std::vector<Nest>& nests) {
  Mask read(plan.buffers.size());
  for (const Nest& nest : nests) {
    for (const Store& store : nest.stores) {
      for (const ExprPtr& x : ir::join(store.target->args, Exprs{store.value})) {
        for (const int buffer : x->buffers) read[buffer] = true;
      }
    }
  }
  for_each_step(plan.main, [&](const Step& step) {
    for (const Address& address : addresses_of(step)) read[address.buffer] = true;
  });
  return read;
}

}  // namespace

PlanBuilder::PlanBuilder(const Machine& machine, const CompileOptions& options)
    : machine_(machine), options_(options), open_(1) {}

View PlanBuilder::allocate(const Type& type, int external) {
  plan_.buffers.push_back({type.bytes(), external});
  return dense_view(type, ir::count(plan_.buffers) - 1);
}

bool swaps_last_axes(const Type& type) {
  return vector_order(type, 0) != ir::range(0, type.rank());
}

View PlanBuilder::allocate_for_vectors(const Type& type, int fixed) {
  const AxisList order = vector_order(type, fixed);
  Type stored{type.dtype, ir::pick(type.shape, order)};
  // A kernel runs along many such rows at once, and they must not all fall in one set of the cache.
  const std::int64_t line = machine_.line_bytes / ir::byte_width(type.dtype);
  const std::int64_t half_a_way =
      machine_.near_bytes / machine_.cache_ways / 2 / machine_.line_bytes;
  if (!std::ranges::is_sorted(order) && stored.shape.back() % (half_a_way * line) == 0)
    stored.shape.back() += line;
  return move_axes(load(allocate(stored)), order, type.rank())->view;
}

void PlanBuilder::emit(const Shape& shape, const Store& store, const Mask& serial,
                       const Mask& may_collide) {
  if (!ir::contains(shape, 0))
    append(open_.back().steps, make_nest(shape, store, serial, may_collide));
}

void PlanBuilder::emit_mending(const Shape& shape, const Store& store) {
  Nest nest = make_nest(shape, store);
  nest.mends = true;
  append(open_.back().steps, std::move(nest));
}

void PlanBuilder::emit(Step step) {
  step.where = ir::call_site().where;
  open_.back().steps.push_back(std::move(step));
}

/// A nest that has grown may now share data with one before it, and so tries its luck in turn.
void PlanBuilder::append(Block& block, Nest nest) {
  block.push_back({Launch{ir::count(nests_)}, ir::call_site().where});
  nests_.push_back(std::move(nest));
  for (int last = ir::count(block) - 1, i = last - 1; i >= std::max(last - ir::kShortSearch, 0);
       --i) {
    const auto* launch = std::get_if<Launch>(&block[i].action);
    if (launch == nullptr) return;
    Nest& later = nests_[std::get<Launch>(block[last].action).kernel];
    if (try_fuse(nests_[launch->kernel], later)) {
      later.stores.clear();
      block.erase(block.begin() + std::exchange(last, i));
    } else if (footprint(nests_[launch->kernel]).conflicts_with(footprint(later))) {
      return;
    }
  }
}

Block PlanBuilder::nested(Nesting nesting, absl::FunctionRef<void()> fill) {
  open_.push_back({std::move(nesting), ir::count(plan_.buffers)});
  fill();
  Block steps = std::move(open_.back().steps);
  open_.pop_back();
  return steps;
}

int PlanBuilder::invariant_level(const ExprPtr& x) const {
  int loops_used = 0;
  for_each_load(x, [&](const Expr& leaf, bool) {
    loops_used = std::max(loops_used, ir::count(leaf.view.base.strides));
  });
  int best = ir::count(open_) - 1;
  int depth = loop_depth();
  for (int level = best; level > 0; --level) {
    const OpenBlock& block = open_[level];
    if (block.nesting.counted && --depth < loops_used) break;
    const auto changes = [&](int buffer) {
      return buffer >= block.first_buffer || ir::contains(block.nesting.written, buffer);
    };
    if (std::any_of(x->buffers.begin(), x->buffers.end(), changes)) break;
    if (block.nesting.trips > 1) best = level - 1;
  }
  return best;
}

std::int64_t PlanBuilder::repeats(const ExprPtr& x) const {
  constexpr std::int64_t kPlenty = 1 << 20;
  std::int64_t product = 1;
  for (int level = invariant_level(x) + 1; level < ir::count(open_); ++level) {
    product = std::min(product * std::min(open_[level].nesting.trips, kPlenty), kPlenty);
  }
  return product;
}

void PlanBuilder::emit_hoisted(const Shape& shape, const Store& store) {
  append(open_[invariant_level(store.value)].steps, make_nest(shape, store));
}

View PlanBuilder::emit_counter(const NestPlan::Counter& counter, std::int64_t length) {
  View table = allocate({counter.dtype, {length}});
  emit_hoisted({length}, {load(table), linear_index(counter.dtype, {u8, {}, {counter.step}})});
  counters_[table.base.buffer] = counter;
  return table;
}

int PlanBuilder::loop_depth() const {
  return static_cast<int>(std::count_if(
      open_.begin(), open_.end(), [](const OpenBlock& block) { return block.nesting.counted; }));
}

bool PlanBuilder::in_parallel_loop() const {
  return std::any_of(open_.begin(), open_.end(),
                     [](const OpenBlock& block) { return block.nesting.parallel; });
}

int PlanBuilder::threads() const {
  int left = options_.threads;
  for (const OpenBlock& block : open_) left /= block.nesting.workers;
  return left;
}

void PlanBuilder::note_copy(std::int64_t bytes) {
  const auto sequential = [](const OpenBlock& block) {
    return block.nesting.trips > 1 && !block.nesting.parallel;
  };
  if (bytes > 0 && std::any_of(open_.begin(), open_.end(), sequential)) {
    plan_.loop_copies.push_back({bytes, ir::call_site().where});
  }
}

void PlanBuilder::flatten_nests(Block& block, std::vector<FlatNest>& flat) const {
  std::erase_if(block, [&](const Step& step) {
    const auto* launch = std::get_if<Launch>(&step.action);
    return launch != nullptr && nests_[launch->kernel].stores.empty();
  });
  for (Step& step : block) {
    for (Block* inner : blocks_of(step)) flatten_nests(*inner, flat);
    auto* launch = std::get_if<Launch>(&step.action);
    if (launch == nullptr) continue;
    const Nest& nest = nests_[std::exchange(launch->kernel, ir::count(flat))];
    flat.push_back(flatten(nest, launch->arguments));
    for (const auto& store : flat.back().stores)
      launch->written.push_back(flat.back().nodes[store.target].pointer);
    if (options_.annotate) launch->note = make_note(nest, flat.back());
  }
}

NestPlan PlanBuilder::finish() && {
  plan_.main = std::move(open_.front().steps);
  // Fusion leaves stores behind whose every reader now has the value in a register.
  const Mask read = buffers_read(plan_, nests_);
  for (Nest& nest : nests_) {
    std::erase_if(nest.stores, [&](const Store& store) {
      const int buffer = store.target->view.base.buffer;
      return !read[buffer] && is_scratch(buffer);
    });
  }
  std::vector<FlatNest> flat;
  flatten_nests(plan_.main, flat);
  return {std::move(plan_), std::move(flat), std::move(counters_)};
}

}  // namespace weft::backends
