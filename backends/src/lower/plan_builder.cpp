#include "backends/src/lower/plan_builder.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <utility>

#include "backends/src/inspect/launch_note.h"
#include "backends/src/lower/steps.h"
#include "backends/src/schedule/emit.h"
#include "ir/src/diagnostics.h"

namespace weft::backends {
namespace {

/// How many earlier nests a new one tries to join. It keeps fusion linear in the program's size.
constexpr int kFusionWindow = 12;

constexpr std::int64_t kMaxShortAxis = 7;
constexpr std::int64_t kMinLongAxis = 16;

ir::AxisList vector_order(const Type& type, int fixed) {
  ir::AxisList order = ir::range(0, type.rank());
  ir::AxisList movable = ir::range(fixed, type.rank());
  std::erase_if(movable, [&](int axis) { return type.shape[axis] == 1; });
  if (movable.size() < 2) return order;
  const int last = movable.back();
  const int before = movable[movable.size() - 2];
  if (type.shape[last] <= kMaxShortAxis && type.shape[before] >= kMinLongAxis) {
    std::swap(order[last], order[before]);
  }
  return order;
}

/// Turns the nests of a finished plan into kernels.
class KernelMaker {
 public:
  KernelMaker(Plan& plan, std::vector<Nest>& nests, const Target& target, bool annotate)
      : plan_(plan),
        nests_(nests),
        target_(target),
        annotate_(annotate),
        read_(plan.buffers.size()) {
    for (const Nest& nest : nests) {
      for (const Store& store : nest.stores) {
        for (const ExprPtr& x : ir::join(store.target->args, Exprs{store.value})) {
          for (const int buffer : x->buffers) read_[buffer] = true;
        }
      }
    }
    for_each_step(plan.main, [&](const Step& step) {
      for (const Address& address : addresses_of(step)) read_[address.buffer] = true;
    });
  }

  void make(Block& block, int threads) {
    for (Step& step : block) {
      if (auto* launch = std::get_if<Launch>(&step.action)) make(*launch, threads);
      for (Block* inner : blocks_of(step)) make(*inner, workers_of(step) > 1 ? 1 : threads);
    }
    std::erase_if(block, [](const Step& step) {
      const auto* launch = std::get_if<Launch>(&step.action);
      return launch != nullptr && launch->kernel < 0;
    });
  }

 private:
  void make(Launch& launch, int threads) {
    Nest& nest = nests_[std::exchange(launch.kernel, -1)];
    // Fusion leaves stores behind whose every reader now has the value in a register.
    std::erase_if(nest.stores, [&](const Store& store) {
      const int buffer = store.target->view.base.buffer;
      return !read_[buffer] && plan_.buffers[buffer].external < 0;
    });
    if (nest.stores.empty()) return;
    const FlatNest flat = flatten(nest, launch.arguments);
    if (annotate_) launch.note = make_note(nest, flat);
    ir::Fingerprint key = fingerprint(flat);
    key.mix(threads);
    const auto [entry, is_new] = kernels_.emplace(key, ir::count(plan_.kernels));
    if (is_new) plan_.kernels.push_back(emit_kernel(flat, target_, threads));
    launch.kernel = entry->second;
  }

  Plan& plan_;
  std::vector<Nest>& nests_;
  const Target& target_;
  bool annotate_;
  ir::Mask read_;
  absl::flat_hash_map<ir::Fingerprint, int> kernels_;
};

}  // namespace

PlanBuilder::PlanBuilder(const Target& target, const CompileOptions& options)
    : target_(target), options_(options), open_(1) {}

View PlanBuilder::allocate(const Type& type, int external) {
  plan_.buffers.push_back({type.bytes(), external});
  return dense_view(type, ir::count(plan_.buffers) - 1);
}

bool swaps_last_axes(const Type& type) {
  return vector_order(type, 0) != ir::range(0, type.rank());
}

View PlanBuilder::allocate_for_vectors(const Type& type, int fixed) {
  const ir::AxisList order = vector_order(type, fixed);
  return move_axes(load(allocate({type.dtype, ir::pick(type.shape, order)})), order, type.rank())
      ->view;
}

void PlanBuilder::emit(const Shape& shape, const Store& store, const ir::Mask& serial) {
  if (!ir::contains(shape, 0)) append(open_.back().steps, make_nest(shape, store, serial));
}

void PlanBuilder::emit(Step step) {
  step.where = ir::call_site().where;
  open_.back().steps.push_back(std::move(step));
}

void PlanBuilder::append(Block& block, Nest nest) {
  for (int i = ir::count(block) - 1; i >= std::max(ir::count(block) - kFusionWindow, 0); --i) {
    const auto* launch = std::get_if<Launch>(&block[i].action);
    if (launch == nullptr) break;
    if (try_fuse(nests_[launch->kernel], nest)) return;
    if (!commute(nests_[launch->kernel], nest)) break;
  }
  block.push_back({Launch{ir::count(nests_)}, ir::call_site().where});
  nests_.push_back(std::move(nest));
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

int PlanBuilder::loop_depth() const {
  return static_cast<int>(std::count_if(
      open_.begin(), open_.end(), [](const OpenBlock& block) { return block.nesting.counted; }));
}

bool PlanBuilder::in_parallel_loop() const {
  return std::any_of(open_.begin(), open_.end(),
                     [](const OpenBlock& block) { return block.nesting.parallel; });
}

void PlanBuilder::note_copy(std::int64_t bytes) {
  const auto sequential = [](const OpenBlock& block) {
    return block.nesting.trips > 1 && !block.nesting.parallel;
  };
  if (bytes > 0 && std::any_of(open_.begin(), open_.end(), sequential)) {
    plan_.loop_copies.push_back({bytes, ir::call_site().where});
  }
}

Plan PlanBuilder::finish() && {
  plan_.main = std::move(open_.front().steps);
  KernelMaker(plan_, nests_, target_, options_.annotate).make(plan_.main, options_.threads);
  return std::move(plan_);
}

}  // namespace weft::backends
