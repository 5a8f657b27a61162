#include "backends/src/lower/nest.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cstdlib>

namespace weft::backends {
namespace {

/// Nests this small cost more to launch than to run, so they fuse even if they share no data.
constexpr std::int64_t kTinyNestPoints = kCpu.call_instructions;

/// Whether `nest` meets what `writer` writes only at the same point.
bool stays_pointwise(const Nest& nest, const Nest& writer) {
  for (const Store& write : writer.stores) {
    if (!write.target->is_stored()) return false;
    for (const Store& store : nest.stores) {
      const View& view = write.target->view;
      if (reads_across(store.value, view) || reads_across(store.target, view)) return false;
    }
  }
  return true;
}

bool shares_data(const Nest& earlier, const Nest& later) {
  const Footprint before = footprint(earlier);
  return std::ranges::any_of(later.stores, [&](const Store& store) {
    return std::ranges::any_of(store.value->buffers, [&](int b) { return before.touches(b); });
  });
}

int fastest_axis(const Nest& nest) {
  const Shape steps =
      ir::each(nest.stores[0].target->view.strides, [](auto s) { return std::abs(s); });
  return static_cast<int>(std::min_element(steps.begin(), steps.end()) - steps.begin());
}

/// Totals over distinct nodes.
struct Census {
  absl::flat_hash_set<const Expr*> nodes;
  int reductions = 0;
  int cost = 0;

  void add(const ExprPtr& x, bool reduced = false) {
    if (!nodes.insert(x.get()).second) return;
    if (x->kind == Expr::Kind::kReduce) ++reductions;
    if (x->kind == Expr::Kind::kApply && !reduced) cost += ir::info(x->op).cost;
    for (const ExprPtr& arg : x->args) add(arg, reduced || x->kind == Expr::Kind::kReduce);
  }
};

/// A reduction's register tile suits one layout, so it takes no stores in another.
bool fits_one_kernel(const std::vector<Store>& stores, bool same_layout) {
  Census census;
  for (const Store& store : stores) {
    census.add(store.target);
    census.add(store.value);
  }
  return census.nodes.size() <= kMaxFormulaSize &&
         (census.reductions == 0 ||
          (census.reductions == 1 && same_layout && census.cost <= kMaxEpilogueCost));
}

}  // namespace

Nest make_nest(const Shape& shape, const Store& store, const Mask& serial,
               const Mask& may_collide) {
  const Mask kept = ir::each(shape, [](std::int64_t length) { return length != 1; });
  const Shape squeezed = ir::filter(shape, kept);
  const ExprPtr target = reshaped(store.target, shape, squeezed);
  const ExprPtr value = reshaped(store.value, shape, squeezed);
  const auto squeeze = [&](const Mask& flags) {
    return flags.empty() ? Mask(squeezed.size()) : ir::filter(flags, kept);
  };
  const auto part = [&](int k) { return Store{part_of(target, k), part_of(value, k)}; };
  return {squeezed,
          target->dtype == c128 ? std::vector{part(0), part(1)} : std::vector{Store{target, value}},
          squeeze(serial), false, squeeze(may_collide)};
}

Footprint footprint(const Nest& nest) {
  Footprint all;
  for (const auto& [target, value] : nest.stores) {
    for (const int buffer : ir::join(target->buffers, value->buffers)) all.add(buffer, false);
    all.add(target->view.base.buffer, true);
  }
  return all;
}

bool try_fuse(Nest& earlier, const Nest& later) {
  if (earlier.shape != later.shape || earlier.mends || later.mends ||
      ir::contains(ir::join(earlier.serial, later.serial), true)) {
    return false;
  }
  const bool tiny = product(later.shape) <= kTinyNestPoints;
  if (!tiny && !shares_data(earlier, later)) return false;
  if (!stays_pointwise(later, earlier) || !stays_pointwise(earlier, later)) return false;

  const auto forward = [&](const Expr& x) -> ExprPtr {
    for (auto store = earlier.stores.rbegin(); store != earlier.stores.rend(); ++store) {
      if (x.is_stored() && x.view == store->target->view) return store->value;
    }
    return nullptr;
  };
  std::vector<Store> stores = earlier.stores;
  for (const Store& store : later.stores) {
    stores.push_back({store.target, substitute(store.value, forward)});
  }
  if (!fits_one_kernel(stores, fastest_axis(earlier) == fastest_axis(later))) return false;
  earlier.stores = std::move(stores);
  return true;
}

}  // namespace weft::backends
