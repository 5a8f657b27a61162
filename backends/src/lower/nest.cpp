#include "backends/src/lower/nest.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <span>

namespace weft::backends {
namespace {

/// Nests this small cost more to launch than to run, so they fuse even if they share no data.
constexpr std::int64_t kTinyNestPoints = kCpu.call_instructions;

/// Beyond this, what a longer kernel saves in stores it spends on spills, and on compiling.
constexpr int kMaxElementwiseOps = 2 * kMaxFormulaSize;

Exprs formulas_of(const std::vector<Store>& stores) {
  Exprs all;
  for (const auto& [target, value] : stores) all.insert(all.end(), {target, value});
  return all;
}

/// Whether steps along the axes, each fewer than its length, can add up to `gap` elements. The
/// axes are pairs of a stride and a length, longest stride first. It may say so wrongly.
bool can_span(std::span<const std::pair<std::int64_t, std::int64_t>> axes, std::int64_t gap) {
  if (axes.empty()) return gap == 0;
  std::int64_t reach = 0;
  for (const auto& [stride, length] : axes.subspan(1)) reach += stride * (length - 1);
  const auto [stride, length] = axes[0];
  if (reach >= stride && stride > 0) return true;
  const std::int64_t steps = stride > 0 ? std::min(gap / stride, length - 1) : 0;
  const auto after = [&, step = stride](std::int64_t k) {
    return std::abs(gap - k * step) <= reach && can_span(axes.subspan(1), std::abs(gap - k * step));
  };
  return after(steps) || (steps + 1 < length && after(steps + 1));
}

/// Whether they are like parts of one array, as those of a stack are, that share no element.
bool are_apart(const View& a, const View& b, const Shape& shape) {
  const int width = ir::byte_width(a.dtype);
  const std::int64_t bytes = std::abs(a.base.offset - b.base.offset);
  if (a.dtype != b.dtype || a.strides != b.strides || a.base.strides != b.base.strides ||
      bytes % width != 0)
    return false;
  auto axes = ir::each(ir::range(0, ir::count(shape)),
                       [&](int axis) { return std::pair(std::abs(a.strides[axis]), shape[axis]); });
  std::ranges::sort(axes, std::greater{});
  return !can_span(axes, bytes / width);
}

/// Whether `nest` meets what `writer` writes only at the same point.
bool stays_pointwise(const Nest& nest, const Nest& writer) {
  std::multimap<int, const View*> written;
  for (const Store& write : writer.stores) {
    if (!write.target->is_stored()) return false;
    written.emplace(write.target->view.base.buffer, &write.target->view);
  }
  bool crosses = false;
  const auto meet = [&](const Expr& leaf, bool reduced) {
    const auto [first, last] = written.equal_range(leaf.view.base.buffer);
    for (auto write = first; write != last; ++write) {
      const View& view = *write->second;
      crosses |= reduced || !leaf.is_stored() ||
                 (leaf.view != view && !are_apart(leaf.view, view, nest.shape));
    }
  };
  for_each_load(formulas_of(nest.stores), meet);
  return !crosses;
}

bool shares_data(const Nest& earlier, const Nest& later) {
  const Footprint before = footprint(earlier);
  return std::ranges::any_of(later.stores, [&](const Store& store) {
    return before.touches(store.target->view.base.buffer) ||
           std::ranges::any_of(store.value->buffers, [&](int b) { return before.touches(b); });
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
  int ops = 0;
  int cost = 0;

  void add(const ExprPtr& x, bool reduced = false) {
    if (!nodes.insert(x.get()).second) return;
    if (x->kind == Expr::Kind::kReduce) ++reductions;
    if (x->kind == Expr::Kind::kApply) ++ops;
    if (x->kind == Expr::Kind::kApply && !reduced) cost += ir::info(x->op).cost;
    for (const ExprPtr& arg : x->args) add(arg, reduced || x->kind == Expr::Kind::kReduce);
  }
};

/// A reduction's register tile suits one layout, so it takes no stores in another.
bool fits_one_kernel(const std::vector<Store>& stores, bool same_layout) {
  Census census;
  for (const ExprPtr& x : formulas_of(stores)) census.add(x);
  if (census.reductions == 0) return std::max(census.ops, ir::count(stores)) <= kMaxElementwiseOps;
  return census.nodes.size() <= kMaxFormulaSize && census.reductions == 1 && same_layout &&
         census.cost <= kMaxEpilogueCost;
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
  const Exprs values =
      substitute(ir::each(later.stores, [](const Store& s) { return s.value; }), forward);
  for (int i = 0; i < ir::count(values); ++i) stores.push_back({later.stores[i].target, values[i]});
  if (!fits_one_kernel(stores, fastest_axis(earlier) == fastest_axis(later))) return false;
  earlier.stores = std::move(stores);
  return true;
}

}  // namespace weft::backends
