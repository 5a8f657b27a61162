// Fission leaves a long scan as a loop over chunks, each with a recurrence of small steps and then
// products for all of them. While the recurrence runs, every other thread would be idle.
#include "backends/src/cpu/stagger_loops.h"

#include <algorithm>
#include <map>
#include <optional>

#include "backends/src/machine/work.h"
#include "backends/src/plan/footprint.h"
#include "backends/src/plan/steps.h"

namespace weft::backends::cpu {
namespace {

/// Each buffer's addresses.
using Uses = std::map<int, std::vector<Address>>;

Uses uses_in(const Block& block) {
  Uses uses;
  for_each_step(block, [&](const Step& step) {
    for (const Address& address : addresses_of(step)) uses[address.buffer].push_back(address);
  });
  return uses;
}

/// A loop's body, divided between the two stages.
struct Division {
  Mask is_behind;           // for each step
  std::vector<int> staged;  // the buffers that pass from one stage to the other
};

class Staggerer {
 public:
  Staggerer(NestPlan& nests, bool eager)
      : nests_(nests), eager_(eager), uses_(uses_in(nests.plan.main)) {}

  void run(Block& block, int depth, int threads) {
    for (Step& step : block) {
      auto* loop = std::get_if<Loop>(&step.action);
      for (Block* inner : blocks_of(step))
        run(*inner, depth + (loop != nullptr ? 1 : 0), threads / workers_of(step));
      if (loop == nullptr || threads == 1 || loop->workers > 1 ||
          loop->trips < (eager_ ? 2 : ir::kClearGain))
        continue;
      if (const std::optional<Division> division = divide(loop->body, depth)) {
        loop->behind = ir::filter(loop->body, division->is_behind);
        loop->body = ir::filter(loop->body, division->is_behind, false);
        loop->workers = 2;
        for (const int id : division->staged) {
          nests_.plan.buffers[id].bytes =
              2 * ceil_div(nests_.plan.buffers[id].bytes, kCpu.line_bytes) * kCpu.line_bytes;
          nests_.plan.buffers[id].alternates = depth;
        }
      }
    }
  }

 private:
  double operations(const Step& step) const {
    if (const auto* launch = std::get_if<Launch>(&step.action))
      return static_cast<double>(work(nests_.nests[launch->kernel]).operations);
    double total = 0;
    for (const Block* block : blocks_of(step)) {
      for (const Step& inner : *block) total += operations(inner);
    }
    const auto* loop = std::get_if<Loop>(&step.action);
    return total * (loop != nullptr ? static_cast<double>(loop->trips) : 1);
  }

  /// The position of the costliest loop, if no thread could help with it and no step has an effect.
  std::optional<int> find_recurrence(const Block& body) const {
    std::optional<int> found;
    for (int i = 0; i < ir::count(body); ++i) {
      if (std::holds_alternative<Loop>(body[i].action) &&
          (!found || operations(body[i]) > operations(body[*found])))
        found = i;
    }
    bool suits = found.has_value();
    if (!suits) return std::nullopt;
    for_each_step(body, [&](const Step& step) {
      suits = suits && workers_of(step) == 1 && !std::holds_alternative<HostCall>(step.action) &&
              !std::holds_alternative<LibraryCall>(step.action);
    });
    for_each_step(std::get<Loop>(body[*found].action).body, [&](const Step& step) {
      suits = suits && !(std::holds_alternative<Launch>(step.action) &&
                         operations(step) >= kCpu.dispatch_work() / 2);
    });
    return suits ? found : std::nullopt;
  }

  std::optional<Division> divide(const Block& body, int depth) const {
    const std::optional<int> recurrence = find_recurrence(body);
    if (!recurrence) return std::nullopt;
    const Uses inside = uses_in(body);
    const std::vector<Footprint> footprints =
        ir::each(body, [](const Step& step) { return Footprint(step); });
    // What comes after the recurrence follows it, or else the recurrence follows what comes before.
    for (const int first : {*recurrence + 1, *recurrence}) {
      const std::optional<Division> division = divide_at(first, footprints, inside, depth);
      if (!division) continue;
      const Mask& behind = division->is_behind;
      if (!ir::contains(behind, true) || !ir::contains(behind, false)) continue;
      double own = 0, other = 0;
      for (int i = 0; i < ir::count(body); ++i)
        (behind[i] == behind[*recurrence] ? own : other) += operations(body[i]);
      // The other stage has only half of the threads.
      if (eager_ || (other >= kCpu.dispatch_work() && other <= 2 * own)) return division;
    }
    return std::nullopt;
  }

  /// The steps from `first` on go behind, except those that the next trip waits for.
  std::optional<Division> divide_at(int first, const std::vector<Footprint>& steps,
                                    const Uses& inside, int depth) const {
    const auto is_local = [&](int id) {
      return nests_.plan.buffers[id].external < 0 && inside.at(id).size() == uses_.at(id).size();
    };
    const auto has_row_for_each_trip = [&](int id) {
      const auto stride = [&](const Address& x) {
        return depth < ir::count(x.strides) ? x.strides[depth] : 0;
      };
      const std::int64_t row = stride(inside.at(id)[0]);
      return row != 0 &&
             std::ranges::all_of(inside.at(id), [&](const Address& x) { return stride(x) == row; });
    };
    const auto joins_trips = [&](int a, int b) {
      return a == b && !is_local(a) && !has_row_for_each_trip(a);
    };

    Division division{Mask(steps.size())};
    Footprint ahead, behind;
    for (int i = 0; i < ir::count(steps); ++i) {
      division.is_behind[i] = i >= first && !steps[i].conflicts_with(ahead, joins_trips);
      if (!division.is_behind[i] && steps[i].conflicts_with(behind)) return std::nullopt;
      (division.is_behind[i] ? behind : ahead).add(steps[i]);
    }
    std::int64_t bytes = 0;
    for (const auto& [id, addresses] : inside) {
      if (!is_local(id) || !ahead.touches(id) || !behind.touches(id)) continue;
      division.staged.push_back(id);
      bytes += nests_.plan.buffers[id].bytes;
    }
    return bytes <= kCpu.far_bytes ? std::optional(division) : std::nullopt;
  }

  NestPlan& nests_;
  bool eager_;
  Uses uses_;
};

}  // namespace

void stagger_loops(NestPlan& nests, int threads, bool eager) {
  if (threads > 1) Staggerer(nests, eager).run(nests.plan.main, 0, threads);
}

}  // namespace weft::backends::cpu
