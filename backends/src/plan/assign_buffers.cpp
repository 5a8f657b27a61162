// A buffer belongs to the innermost block that holds all its uses, and is live there from its first
// step to its last. That is sound for loops too: whatever passes from one trip to the next was
// initialised before the loop, and so belongs outside. A block inside a step is laid out first, and
// then placed like a buffer that lives for that one step, once for each worker.
#include "backends/src/plan/assign_buffers.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>
#include <set>

#include "backends/src/plan/steps.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft::backends {
namespace {

/// Far more than any machine can address, and far enough from overflow for sums and multiples.
std::int64_t addressable(std::int64_t bytes) {
  constexpr std::int64_t kMaxBytes = std::int64_t{1} << 52;
  if (bytes > kMaxBytes) {
    ir::fail("the program needs more than ", kMaxBytes, " bytes of working memory.\n",
             "  Use smaller arrays, or remat.");
  }
  return bytes;
}

/// Best-fit allocation of offsets.
class Arena {
 public:
  std::int64_t size() const { return size_; }

  std::int64_t take(std::int64_t bytes) {
    if (bytes == 0) return 0;
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit != by_size_.end()) {
      const auto [room, offset] = *fit;
      remove(offset, room);
      if (room > bytes) add(offset + bytes, room - bytes);
      return offset;
    }
    const std::int64_t offset = absorb_gap_before(size_);
    size_ = addressable(offset + bytes);
    return offset;
  }

  void give(std::int64_t offset, std::int64_t bytes) {
    if (bytes == 0) return;
    std::int64_t end = offset + bytes;
    if (const auto next = gaps_.find(end); next != gaps_.end()) {
      const std::int64_t room = next->second;
      remove(end, room);
      end += room;
    }
    offset = absorb_gap_before(offset);
    add(offset, end - offset);
  }

 private:
  /// Removes the gap that ends at `end`, if there is one, and returns where it started.
  std::int64_t absorb_gap_before(std::int64_t end) {
    const auto next = gaps_.lower_bound(end);
    if (next == gaps_.begin()) return end;
    const auto [offset, room] = *std::prev(next);
    if (offset + room != end) return end;
    remove(offset, room);
    return offset;
  }

  void add(std::int64_t offset, std::int64_t bytes) {
    gaps_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  void remove(std::int64_t offset, std::int64_t bytes) {
    gaps_.erase(offset);
    by_size_.erase({bytes, offset});
  }

  std::map<std::int64_t, std::int64_t> gaps_;
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;
  std::int64_t size_ = 0;
};

struct Layout {
  std::int64_t bytes = 0;
  std::vector<int> placed;                 // here or further in, at offsets from this block's start
  absl::flat_hash_map<int, int> escaping;  // how often it uses each buffer that is used outside too
};

class Assigner {
 public:
  Assigner(const Block& steps, std::map<int, Buffer>& buffers, const Packing& packing)
      : buffers_(buffers), reuse_(packing.reuse), alignment_(packing.alignment) {
    for_each_step(steps, [&](const Step& step) {
      for (const Address& address : addresses_of(step)) ++uses_[address.buffer];
    });
  }

  Layout lay_out(const Block& block) {
    Layout layout;
    std::vector<std::vector<Layout>> inner;
    std::map<int, std::pair<int, int>> lifetimes;
    for (int i = 0; i < ir::count(block); ++i) {
      const auto use = [&](int buffer, int times) {
        if (!buffers_.contains(buffer)) return;
        layout.escaping[buffer] += times;
        lifetimes.try_emplace(buffer, i, i).first->second.second = i;
      };
      for (const Address& address : addresses_of(block[i])) use(address.buffer, 1);
      inner.push_back(ir::each(blocks_of(block[i]), [&](const Block* b) { return lay_out(*b); }));
      for (const Layout& nested : inner.back()) {
        for (const auto& [buffer, times] : nested.escaping) use(buffer, times);
      }
    }

    std::vector<std::vector<int>> born(block.size());
    std::vector<std::vector<int>> dying(block.size());
    for (const auto& [buffer, lifetime] : lifetimes) {
      if (layout.escaping[buffer] < uses_[buffer]) continue;
      layout.escaping.erase(buffer);
      layout.placed.push_back(buffer);
      born[lifetime.first].push_back(buffer);
      dying[lifetime.second].push_back(buffer);
    }

    Arena arena;
    for (int i = 0; i < ir::count(block); ++i) {
      for (const int b : born[i]) buffers_[b].offset = arena.take(aligned(buffers_[b].bytes));
      place(inner[i], workers_of(block[i]), arena, layout);
      if (!reuse_) continue;
      for (const int b : dying[i]) arena.give(buffers_[b].offset, aligned(buffers_[b].bytes));
    }
    layout.bytes = arena.size();
    return layout;
  }

 private:
  std::int64_t aligned(std::int64_t bytes) const {
    return (addressable(bytes) + alignment_ - 1) / alignment_ * alignment_;
  }

  /// A worker runs one of a step's blocks at a time.
  void place(const std::vector<Layout>& blocks, int workers, Arena& arena, Layout& outer) {
    std::int64_t stride = 0;
    for (const Layout& nested : blocks)
      stride = reuse_ ? std::max(stride, nested.bytes) : stride + nested.bytes;
    const std::int64_t start = arena.take(stride * workers);
    for (std::int64_t offset = start; const Layout& nested : blocks) {
      for (const int buffer : nested.placed) {
        buffers_[buffer].offset += offset;
        std::vector<Copies>& copies = buffers_[buffer].copies;
        if (workers > 1) copies.insert(copies.begin(), {workers, stride});
        outer.placed.push_back(buffer);
      }
      if (!reuse_) offset += nested.bytes;
    }
    if (reuse_) arena.give(start, stride * workers);
  }

  std::map<int, Buffer>& buffers_;
  bool reuse_;
  std::int64_t alignment_;
  absl::flat_hash_map<int, int> uses_;
};

void limit_workers(Block& block, int most) {
  for (Step& step : block) {
    if (auto* loop = std::get_if<Loop>(&step.action)) loop->workers = std::min(loop->workers, most);
    for (Block* inner : blocks_of(step)) limit_workers(*inner, most);
  }
}

}  // namespace

std::int64_t assign_offsets(const Block& steps, std::map<int, Buffer>& buffers,
                            const Packing& packing) {
  return Assigner(steps, buffers, packing).lay_out(steps).bytes;
}

void assign_buffers(Plan& plan, const Packing& packing) {
  std::map<int, Buffer> in_arena;
  for (int buffer = 0; buffer < ir::count(plan.buffers); ++buffer) {
    if (plan.buffers[buffer].external < 0) in_arena.emplace(buffer, plan.buffers[buffer]);
  }
  plan.arena_bytes = assign_offsets(plan.main, in_arena, packing);
  for (const auto& [buffer, placed] : in_arena) plan.buffers[buffer] = placed;
}

void assign_buffers_within(Plan& plan, const Packing& packing, std::int64_t bytes) {
  const std::vector<Buffer> unplaced = plan.buffers;
  assign_buffers(plan, packing);
  int workers = 1;
  for_each_step(plan.main,
                [&](const Step& step) { workers = std::max(workers, workers_of(step)); });
  while (plan.arena_bytes > bytes && workers > 1) {
    workers = workers * 3 / 4;
    limit_workers(plan.main, workers);
    plan.buffers = unplaced;
    assign_buffers(plan, packing);
  }
}

}  // namespace weft::backends
