#include "backends/src/cuda/stages.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "backends/src/plan/steps.h"
#include "ir/src/core/lists.h"

namespace weft::backends::cuda {
namespace {

class Cutter {
 public:
  explicit Cutter(std::int64_t max_launches) : max_launches_(max_launches) {}

  /// `depth` is the number of Loops around the steps.
  Stages cut(std::span<const Step> steps, std::size_t depth) const {
    Stages stages;
    while (!steps.empty()) {
      const Prefix prefix = queueable_prefix(steps);
      if (prefix.length > 0) {
        stages.push_back({stretch(steps.first(prefix.length), prefix.launches, depth)});
      } else {
        stages.push_back(stage_of_its_own(steps.front(), depth));
      }
      steps = steps.subspan(std::max<std::size_t>(prefix.length, 1));
    }
    return stages;
  }

 private:
  struct Prefix {
    std::size_t length = 0;
    std::int64_t launches = 0;
  };

  /// The most leading steps that make a Stretch.
  Prefix queueable_prefix(std::span<const Step> steps) const {
    Prefix prefix;
    for (const Step& step : steps) {
      const std::optional<std::int64_t> launches = launches_of(step);
      if (!launches || prefix.launches + *launches > max_launches_) break;
      prefix = {prefix.length + 1, prefix.launches + *launches};
    }
    return prefix;
  }

  /// Nothing if the steps do not all fit in one Stretch.
  std::optional<std::int64_t> launches_of(const Block& block) const {
    const Prefix prefix = queueable_prefix(block);
    return prefix.length == block.size() ? std::optional(prefix.launches) : std::nullopt;
  }

  std::optional<std::int64_t> launches_of(const Step& step) const {
    if (std::holds_alternative<Launch>(step.action)) return 1;
    const auto* loop = std::get_if<Loop>(&step.action);
    if (loop == nullptr || loop->trips > max_launches_) return std::nullopt;
    const std::optional<std::int64_t> each_trip = launches_of(loop->body);
    return each_trip ? std::optional(*each_trip * loop->trips) : std::nullopt;
  }

  Stage stage_of_its_own(const Step& step, std::size_t depth) const {
    if (const auto* loop = std::get_if<Loop>(&step.action)) {
      ++depth;
      if (const std::optional<std::int64_t> launches = launches_of(loop->body)) {
        return {LongLoop{stretch(loop->body, *launches, depth), loop->trips,
                         max_launches_ / std::max<std::int64_t>(*launches, 1)}};
      }
    }
    const auto cut_block = [&](const Block* block) { return cut(*block, depth); };
    return {HostStep{&step, ir::each(blocks_of(step), cut_block)}};
  }

  static Stretch stretch(std::span<const Step> steps, std::int64_t launches, std::size_t depth) {
    std::set<std::pair<int, std::vector<std::int64_t>>> distinct;
    const auto add = [&](const Step& step) {
      for (Address& address : addresses_of(step)) {
        address.strides.resize(depth);  // loops inside the stretch go the same way every time
        distinct.emplace(address.buffer, std::move(address.strides));
      }
    };
    for (const Step& step : steps) {
      add(step);
      for (const Block* block : blocks_of(step)) for_each_step(*block, add);
    }
    Stretch made{steps, launches};
    for (const auto& [buffer, strides] : distinct) made.origins.push_back({buffer, 0, strides});
    return made;
  }

  std::int64_t max_launches_;
};

}  // namespace

Stages cut_into_stages(const Block& main, std::int64_t max_launches) {
  return Cutter(max_launches).cut(main, 0);
}

}  // namespace weft::backends::cuda
