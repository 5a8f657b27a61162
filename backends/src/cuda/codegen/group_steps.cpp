// Programs are full of brief steps, such as splitting a key or counting, each of which would cost a
// launch between two wide kernels. Such a step moves up as far as its data allows, to join a row or
// to ride with a kernel that is launched anyway.
#include "backends/src/cuda/codegen/group_steps.h"

#include <algorithm>
#include <utility>

#include "backends/src/cuda/codegen/estimates.h"
#include "backends/src/plan/footprint.h"

namespace weft::backends::cuda {
namespace {

using Kind = Group::Kind;

/// Steps stop joining a row here: one more launch is then a few percent of their time.
constexpr int kMaxNestsInRow = kCard.long_run;
constexpr int kMaxRidingNests = kMaxNestsInRow / 8;
/// In microseconds. What takes longer has results too large to keep for longer than need be.
constexpr double kBrief = 1;

class Grouper {
 public:
  Grouper(const std::vector<FlatNest>& nests, bool eager) : nests_(nests), eager_(eager) {}

  void add(Step step) {
    const Estimate time = estimate(step, nests_);
    Open next{.own = Footprint(step), .nests = time.nests};
    next.group = {kind_of(step, time), {std::move(step)}};
    next.is_brief = time.on_a_block <= kBrief;
    if (next.group.kind == Kind::kRow) {
      if (Open* host = find_host(next)) return join(*host, std::move(next));
    } else if (!open_.empty() && open_.back().group.kind == Kind::kRow && open_.back().is_brief &&
               can_join(next, open_.back())) {
      join(next, std::move(open_.back()));
      open_.pop_back();
    }
    open_.push_back(std::move(next));
  }

  std::vector<Group> finish() && {
    std::vector<Group> groups;
    groups.reserve(open_.size());
    for (Open& open : open_) groups.push_back(std::move(open.group));
    return groups;
  }

 private:
  struct Open {
    Group group;
    Footprint own, riding;
    int nests = 0, riding_nests = 0;
    bool is_brief = false;  // each of its steps is
  };

  Kind kind_of(const Step& step, const Estimate& time) const {
    const auto* loop = std::get_if<Loop>(&step.action);
    const Kind heavy = std::holds_alternative<Launch>(step.action) ? Kind::kWide
                       : loop != nullptr && loop->independent && time.can_stay_on_device()
                           ? Kind::kTiles
                           : Kind::kHost;
    const bool is_forced = eager_ && heavy != Kind::kHost && time.parallelism > 1;
    return time.is_light() && !is_forced ? Kind::kRow : heavy;
  }

  static bool can_join(const Open& host, const Open& row) {
    if (host.group.kind == Kind::kRow) return host.nests + row.nests <= kMaxNestsInRow;
    return host.group.kind != Kind::kHost && host.riding_nests + row.nests <= kMaxRidingNests &&
           !row.own.conflicts_with(host.own);
  }

  static void join(Open& host, Open row) {
    const bool rides = host.group.kind != Kind::kRow;
    Block& steps = rides ? host.group.riders : host.group.steps;
    for (Step& step : row.group.steps) steps.push_back(std::move(step));
    (rides ? host.riding : host.own).add(row.own);
    (rides ? host.riding_nests : host.nests) += row.nests;
    host.is_brief &= row.is_brief;
  }

  /// The row just before it, or else the earliest group that it can reach and join.
  Open* find_host(const Open& row) {
    if (open_.empty()) return nullptr;
    if (open_.back().group.kind == Kind::kRow && can_join(open_.back(), row)) return &open_.back();
    Open* found = nullptr;
    const int first = std::max(ir::count(open_) - ir::kLongSearch, 0);
    for (int i = ir::count(open_) - 1; i >= first && row.is_brief; --i) {
      if (can_join(open_[i], row)) found = &open_[i];
      if (row.own.conflicts_with(open_[i].own) || row.own.conflicts_with(open_[i].riding)) break;
    }
    return found;
  }

  const std::vector<FlatNest>& nests_;
  bool eager_;
  std::vector<Open> open_;
};

}  // namespace

std::vector<Group> group_steps(Block steps, const std::vector<FlatNest>& nests, bool eager) {
  Grouper grouper(nests, eager);
  for (Step& step : steps) grouper.add(std::move(step));
  return std::move(grouper).finish();
}

}  // namespace weft::backends::cuda
