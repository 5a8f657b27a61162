#include "backends/src/cuda/codegen/registers.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "backends/src/cuda/codegen/tile_memory.h"
#include "backends/src/plan/assign_buffers.h"
#include "backends/src/plan/steps.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends::cuda {
namespace {

/// Like kMaxRowSlots, it bounds the length of unrolled code.
constexpr std::int64_t kMaxRounds = kCard.chains;

struct Row {
  DType dtype;
  std::int64_t length, bytes;  // the latter for one thread

  bool operator==(const Row&) const = default;
};

/// The row that a load or a target runs along in the usual way, from its pointer on.
std::optional<Row> row_of(const FlatNest& nest, const Mapping& mapping, const Team& team,
                          const Node& leaf) {
  if (!leaf.is_stored() || leaf.constant != 0 || nest.mends || ir::contains(nest.serial, true) ||
      ir::join(leaf.strides, leaf.reduced_strides) != Shape{1}) {
    return std::nullopt;
  }
  const bool is_term = leaf.reduction >= 0;
  const std::int64_t length =
      is_term ? nest.nodes[nest.reductions[leaf.reduction]].extents[0] : nest.shape[0];
  const int vector = is_term ? mapping.term_vectors[leaf.reduction] : mapping.vector;
  if (mapping.members != (is_term ? team.threads : 1) || vector != row_vector(team, length) ||
      slots_of(nest, mapping, leaf) > kMaxRowSlots) {
    return std::nullopt;
  }
  return Row{leaf.dtype, length, held_bytes(nest, mapping, leaf)};
}

/// How some steps use a buffer.
struct Use {
  Address at;
  std::optional<Row> row;  // if that is all that they touch
  int first = 0, last = 0;
  bool starts_by_reading = false, is_written = false;
};

class RowHolder {
 public:
  RowHolder(const Team& team, NestPlan& plan) : team_(team), plan_(plan) {}

  /// A place is among the block's own steps.
  std::map<int, Use> uses_in(const Block& block) const {
    std::map<int, Use> uses;
    for (int place = 0; place < ir::count(block); ++place) {
      for_each_step({block[place]}, [&](const Step& step) { note(step, place, uses); });
    }
    return uses;
  }

  /// Gives each row that several of the block's nests go over, and that is not `own`, a copy.
  void copy_rows(Block& block, const std::vector<int>& own, std::map<int, std::int64_t>& bytes) {
    std::vector<Block> before(block.size()), after(block.size());
    const auto has_blocks = [](const Step& step) { return !blocks_of(step).empty(); };
    for (const auto& [buffer, use] : uses_in(block)) {
      if (!use.row || use.first == use.last || ir::contains(own, buffer) ||
          bytes.contains(buffer) ||
          std::any_of(&block[use.first], &block[use.last] + 1, has_blocks)) {
        continue;
      }
      const Type type{use.row->dtype, {use.row->length}};
      const Address copy{ir::count(plan_.plan.buffers)};
      plan_.plan.buffers.push_back({type.bytes()});
      bytes[copy.buffer] = use.row->bytes;
      for (int place = use.first; place <= use.last; ++place)
        std::ranges::replace(std::get<Launch>(block[place].action).arguments, use.at, copy);
      if (use.starts_by_reading) before[use.first].push_back(copying(type, copy, use.at));
      if (use.is_written) after[use.last].push_back(copying(type, use.at, copy));
    }
    Block copied;
    for (int place = 0; place < ir::count(block); ++place) {
      for (Block* inner : blocks_of(block[place])) copy_rows(*inner, own, bytes);
      copied = ir::join(std::move(copied), before[place], Block{block[place]}, after[place]);
    }
    block = std::move(copied);
  }

 private:
  void note(const Step& step, int place, std::map<int, Use>& uses) const {
    const auto add = [&](const Address& at, const std::optional<Row>& row, bool reads,
                         bool writes) {
      Use& use = uses.try_emplace(at.buffer, Use{at, row, place}).first->second;
      if (use.at != at || use.row != row) use.row.reset();
      use.last = place;
      use.starts_by_reading |= reads && place == use.first;
      use.is_written |= writes;
    };
    const auto* launch = std::get_if<Launch>(&step.action);
    if (launch == nullptr) {
      for (const Address& at : addresses_of(step)) add(at, std::nullopt, true, false);
      return;
    }
    const FlatNest& nest = plan_.nests[launch->kernel];
    const Mapping mapping = choose_mapping(nest, team_, alignments_of(*launch));
    const Mask is_read = used_values(nest);
    for (int i = 0; i < ir::count(nest.nodes); ++i) {
      const Node& node = nest.nodes[i];
      if (node.kind != Expr::Kind::kLoad) continue;
      add(launch->arguments[node.pointer], row_of(nest, mapping, team_, node), is_read[i],
          ir::contains(launch->written, node.pointer));
    }
  }

  Step copying(const Type& type, const Address& to, const Address& from) {
    Launch launch{.kernel = ir::count(plan_.nests), .written = {0}};
    const Store store{load({type.dtype, to, {1}}), load({type.dtype, from, {1}})};
    plan_.nests.push_back(flatten(make_nest(type.shape, store), launch.arguments));
    return {std::move(launch)};
  }

  const Team& team_;
  NestPlan& plan_;
};

std::int64_t live_bytes(const Rows& rows) {
  std::map<int, Buffer> buffers;
  for (const auto& [buffer, bytes] : rows.bytes) buffers[buffer].bytes = bytes;
  return assign_offsets(rows.tile, buffers, {});
}

}  // namespace

std::int64_t spare_register_bytes(const Team& team) {
  constexpr std::int64_t kFullThreads = 256;  // a larger block's threads have fewer registers
  return kCard.thread_bytes / 2 * kFullThreads / std::max<std::int64_t>(team.threads, kFullThreads);
}

std::int64_t held_bytes(const FlatNest& nest, const Mapping& mapping, const Node& node) {
  return slots_of(nest, mapping, node) * std::max(ir::byte_width(node.dtype), 4);
}

int team_vector(const Block& tile, const std::vector<FlatNest>& nests) {
  int vector = 4;
  bool is_aligned = true;
  for_each_step(tile, [&](const Step& step) {
    const auto* launch = std::get_if<Launch>(&step.action);
    if (launch == nullptr) return;
    const FlatNest& nest = nests[launch->kernel];
    vector = std::max(vector, wanted_vector(nest));
    for (const Node& node : nest.nodes) {
      if (node.is_stored() && ir::join(node.strides, node.reduced_strides) == Shape{1})
        is_aligned &= is_vector_access(node, 4, alignments_of(*launch));
    }
  });
  return is_aligned ? vector : 1;
}

Rows hold_rows(const Block& tile, const Team& team, const Setting& setting) {
  Rows rows{tile};
  if (team.threads == 1) return rows;
  RowHolder holder(team, setting.plan);
  const std::vector<int> own = private_buffers(tile, setting);
  for (const auto& [buffer, use] : holder.uses_in(tile)) {
    if (use.row && use.at == Address{buffer} && ir::contains(own, buffer))
      rows.bytes[buffer] = use.row->bytes;
  }
  Rows copied = rows;
  holder.copy_rows(copied.tile, own, copied.bytes);
  for (Rows* tried : {&copied, &rows}) {
    tried->live_bytes = live_bytes(*tried);
    if (tried->live_bytes <= spare_register_bytes(team) * 3 / 2) return std::move(*tried);
  }
  return {tile};
}

Weights hold_weights(const Launch& launch, const FlatNest& nest, const Team& team,
                     const ir::Mask& fixed, std::int64_t bytes) {
  std::vector<int> loads = ir::range(0, ir::count(nest.nodes));
  std::erase_if(loads, [&](int i) {
    return !nest.nodes[i].is_stored() || !fixed[nest.nodes[i].pointer] || nest.mends ||
           ir::contains(nest.serial, true);
  });
  const auto is_matrix = [&](int i) {
    return nest.nodes[i].reduction >= 0 && nest.nodes[i].axes != 0;
  };
  // Only once the matrices are held is it free to choose how its threads read.
  for (const bool within_warps : {std::ranges::any_of(loads, is_matrix), false}) {
    Weights held{choose_mapping(nest, team, alignments_of(launch), within_warps)};
    bool holds_all = true;
    for (const int i : loads) {
      const std::int64_t own = held_bytes(nest, held.mapping, nest.nodes[i]);
      const bool fits = held.bytes + own <= bytes && held.mapping.rounds <= kMaxRounds;
      holds_all &= fits;
      if (!fits) continue;
      held.loads.push_back(i);
      held.bytes += own;
    }
    if (holds_all || !within_warps) return held;
  }
  ir::unreachable("the second try is always taken");
}

}  // namespace weft::backends::cuda
