#include "transforms/src/split/schedule.h"

#include <algorithm>
#include <cmath>

#include "ir/src/core/lists.h"
#include "ir/src/core/thresholds.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// A length may stray this far from the ideal one to divide the steps more evenly. Memory is flat
/// around the ideal, whereas a remainder is one more copy of the step to compile.
constexpr double kMaxStray = 0.25;
/// A leaner schedule is worth its extra passes if it keeps at most this share of the memory.
constexpr double kMaxShareKept = 0.9;

double times(std::int64_t count, std::int64_t bytes) {
  return static_cast<double>(count) * static_cast<double>(bytes);
}

double bytes_kept(const Shape& tree, StepSize size) {
  double bytes = times(tree.back(), size.residuals);
  for (int level = 0; level + 1 < count(tree); ++level) bytes += times(tree[level], size.carry);
  return bytes;
}

/// The length near `ideal` that leaves the least remainder of `total`; or all of `total`, if that
/// length fits only once.
std::int64_t length_near(double ideal, std::int64_t total) {
  const std::int64_t centre =
      ideal < static_cast<double>(total) ? std::max<std::int64_t>(std::llround(ideal), 1) : total;
  const auto reach = std::min<std::int64_t>(
      ir::kLongSearch, static_cast<std::int64_t>(kMaxStray * static_cast<double>(centre)));
  std::int64_t best = centre;
  for (std::int64_t distance = 1; distance <= reach; ++distance) {
    for (const std::int64_t length : {centre - distance, centre + distance}) {
      if (total % length < total % best) best = length;
    }
  }
  return total / best == 1 ? total : best;
}

/// The tree of at most `levels` levels that keeps the least, which it does when each level keeps
/// the same. The steps that it leaves over are fewer than those of one top segment.
Shape balanced_tree(std::int64_t length, int levels, StepSize size) {
  if (levels == 1 || size.residuals == 0) return {length};
  const auto root = [](double x, int degree) { return std::pow(x, 1.0 / degree); };
  const double steps_per_carry = times(1, size.carry) / times(1, size.residuals);
  Shape tree = {length_near(
      root(static_cast<double>(length) * std::pow(steps_per_carry, levels - 1), levels), length)};
  for (std::int64_t segments = length / tree[0]; --levels > 0 && segments > 1;) {
    const std::int64_t group =
        levels == 1 ? segments : length_near(root(static_cast<double>(segments), levels), segments);
    if (group > 1) tree = inserted(tree, 0, group);
    segments /= group;
  }
  return tree;
}

/// The shallowest tree that keeps at most `bytes`, or else one of `max_levels`.
Shape tree_within(double bytes, std::int64_t length, int min_levels, int max_levels,
                  StepSize size) {
  for (int levels = min_levels;; ++levels) {
    Shape tree = balanced_tree(length, levels, size);
    if (levels >= max_levels || bytes_kept(tree, size) <= bytes) return tree;
  }
}

/// `first`, and trees for the steps that it leaves. The checkpoints at the top of each wait while
/// those after it run, so a later tree has the room of the lower levels of the one before.
Schedule completed(const Shape& first, std::int64_t length, StepSize size) {
  Schedule schedule = {first};
  while ((length -= Type{u8, schedule.back()}.size()) > 0) {
    const Shape lower = sublist(schedule.back(), 1);
    const Shape tree = length <= lower.back()
                           ? Shape{length}
                           : tree_within(bytes_kept(lower, size), length, 2, count(lower), size);
    schedule.push_back(count(tree) == 1 ? Shape{1, length} : tree);
  }
  return schedule;
}

}  // namespace

Schedule every(std::int64_t length, std::int64_t steps) {
  steps = std::min(steps, length);
  return completed({length / steps, steps}, length, {});
}

Schedule automatic(std::int64_t length, StepSize size) {
  // Three levels always do: sqrt(length) segments of sqrt(length) leaves of one step.
  const double bytes =
      4 * std::sqrt(static_cast<double>(length)) * times(1, size.carry) + times(1, size.residuals);
  return completed(tree_within(bytes, length, 1, 3, size), length, size);
}

std::vector<Schedule> ever_leaner(std::int64_t length, StepSize size) {
  std::vector<Schedule> schedules;
  for (const int levels : kBudgetLevels) {
    const Shape tree = balanced_tree(length, levels, size);
    if (schedules.empty() ||
        bytes_kept(tree, size) < kMaxShareKept * bytes_kept(schedules.back()[0], size)) {
      schedules.push_back(completed(tree, length, size));
    }
  }
  return schedules;
}

}  // namespace weft::transforms
