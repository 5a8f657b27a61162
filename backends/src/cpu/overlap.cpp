#include "backends/src/cpu/overlap.h"

#include <algorithm>
#include <tuple>

namespace weft::backends::cpu {
namespace {

void collect_buffers(Steps block, std::vector<int>& buffers) {
  for (const Step& step : block) {
    if (const auto* launch = std::get_if<Launch>(&step.action)) {
      for (const Address& address : launch->arguments) buffers.push_back(address.buffer);
    } else if (const auto* branch = std::get_if<Branch>(&step.action)) {
      for (const Block& body : branch->cases) collect_buffers(body, buffers);
    }
  }
}

/// Offsets can be compared only within one space. Workers' buffers with different strides are in
/// different spaces: if they met, two workers would race.
auto space(const Buffer& buffer) { return std::pair(buffer.external, buffer.copies); }

}  // namespace

absl::flat_hash_map<int, int> group_overlapping_buffers(const Plan& plan,
                                                        std::initializer_list<Steps> blocks) {
  std::vector<int> used;
  for (const Steps block : blocks) collect_buffers(block, used);
  std::ranges::sort(used, {}, [&](int id) {
    return std::tuple(space(plan.buffers[id]), plan.buffers[id].offset, id);
  });

  absl::flat_hash_map<int, int> groups;
  int first = -1;  // of the current group, which it names
  std::int64_t end = 0;
  for (const int id : used) {
    const Buffer& buffer = plan.buffers[id];
    if (first < 0 || space(buffer) != space(plan.buffers[first]) || buffer.offset >= end) {
      first = id;
      end = 0;
    }
    end = std::max(end, buffer.offset + buffer.bytes);
    groups.emplace(id, first);
  }
  return groups;
}

}  // namespace weft::backends::cpu
