#include "backends/src/cuda/codegen/mapping.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "backends/src/cuda/codegen/device_plan.h"
#include "backends/src/machine/machine.h"

namespace weft::backends::cuda {
namespace {

using Kind = Expr::Kind;

constexpr std::int64_t kMinVectorPoints = kCard.workers * kCard.small_block();
/// Joining members' sums costs about as much as this many terms.
constexpr std::int64_t kMinTermsPerMember = ir::kClearGain;
/// Neighbouring threads must cover at least a sector.
constexpr std::int64_t kMinAdjacentResults = kCard.lanes;

std::int64_t round_down(std::int64_t n) {
  return static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(std::max<std::int64_t>(n, 1)));
}
std::int64_t round_up(std::int64_t n) { return round_down(2 * n - 1); }

std::int64_t free_points(const FlatNest& nest) {
  return product(ir::filter(nest.shape, nest.serial, false));
}

std::int64_t most_terms(const FlatNest& nest) {
  std::int64_t most = 1;
  for (const int r : nest.reductions) most = std::max(most, product(nest.nodes[r].extents));
  return most;
}

/// Whether the loads suit threads that run along the terms better than along the results.
bool terms_are_adjacent(const FlatNest& nest) {
  if (nest.shape.empty()) return true;
  int advantage = 0;
  for (const Node& node : nest.nodes) {
    if (node.kind != Kind::kLoad || node.reduced_strides.empty()) continue;
    advantage += std::abs(node.strides.back()) > 1 ? 1 : 0;
    advantage -= std::abs(node.reduced_strides.back()) > 1 ? 1 : 0;
  }
  return advantage > 0;
}

void choose_members(const FlatNest& nest, const Team& team, Mapping& mapping) {
  const std::int64_t busy = team.is_grid ? kCard.threads() : team.threads;
  std::int64_t members = round_down(busy / round_up(mapping.points));
  mapping.members_adjacent = terms_are_adjacent(nest);
  if (mapping.members_adjacent) {
    members = std::max<std::int64_t>(members, team.is_grid ? kWarpThreads : kMinAdjacentResults);
  } else {
    members = std::min(members, round_down(team.threads / std::min(round_up(mapping.points),
                                                                   kMinAdjacentResults)));
  }
  mapping.members = static_cast<int>(std::min<std::int64_t>(
      {members, round_down(most_terms(nest) / kMinTermsPerMember), team.threads}));
}

/// An axis other than the last along which a whole-sized operand lies in memory, or -1.
int transposed_axis(const FlatNest& nest) {
  for (const Node& node : nest.nodes) {
    if (node.kind != Kind::kLoad || nest.shape.empty() || std::abs(node.strides.back()) <= 1)
      continue;
    if (const int axis = ir::position(node.strides, 1); axis >= 0) return axis;
  }
  return -1;
}

int choose_vector(const FlatNest& nest, const Shape& alignments) {
  int widest = 1;
  for (const Node& node : nest.nodes) {
    if (node.kind == Kind::kLoad) widest = std::max(widest, ir::byte_width(node.dtype));
  }
  const int vector = widest <= 2 ? 8 : 4;
  const auto is_vector_store = [&](const FlatNest::Store& store) {
    return is_vector_access(nest.nodes[store.target], vector, alignments);
  };
  return nest.shape.back() % vector == 0 && std::ranges::all_of(nest.stores, is_vector_store)
             ? vector
             : 1;
}

/// Makes a block cover a square, so that the lines that it touches along `across` are used whole.
void take_squares(std::vector<Digit>& digits, int across) {
  Digit& first = digits[0];
  Digit& second = *std::ranges::find(digits, across, &Digit::axis);
  for (const std::int64_t side : {16, 8}) {
    if (first.radix % side != 0 || second.radix % side != 0) continue;
    for (Digit* digit : {&first, &second}) *digit = {digit->axis, digit->radix / side, side};
    digits.insert(digits.begin(), {{first.axis, side, 1}, {across, side, 1}});
    return;
  }
}

}  // namespace

bool is_vector_access(const Node& leaf, int vector, const Shape& alignments) {
  if (leaf.kind != Kind::kLoad || !leaf.args.empty() || vector == 1) return false;
  const std::int64_t width = ir::byte_width(leaf.dtype);
  const std::int64_t bytes = std::min(vector * width, kBufferAlignment);
  const auto keeps_aligned = [&](std::int64_t elements) { return elements * width % bytes == 0; };
  return leaf.strides.back() == 1 && alignments[leaf.pointer] % bytes == 0 &&
         keeps_aligned(leaf.constant) &&
         std::all_of(leaf.strides.begin(), leaf.strides.end() - 1, keeps_aligned);
}

Mapping choose_mapping(const FlatNest& nest, const Team& team, const Shape& alignments) {
  Mapping mapping{.points = free_points(nest)};
  for (int axis = ir::count(nest.shape) - 1; axis >= 0 && !nest.serial[axis]; --axis) {
    mapping.digits.push_back({axis, nest.shape[axis]});
  }
  if (nest.mends) {
    // Each thread decides for itself whether there is anything to do.
  } else if (!nest.reductions.empty()) {
    choose_members(nest, team, mapping);
  } else if (team.is_grid && mapping.points >= kMinVectorPoints && !nest.serial[0]) {
    if (const int across = transposed_axis(nest); across >= 0) {
      take_squares(mapping.digits, across);
    } else {
      mapping.vector = choose_vector(nest, alignments);
      mapping.points /= mapping.vector;
      mapping.digits[0].radix /= mapping.vector;
      mapping.digits[0].step = mapping.vector;
    }
  }
  const std::int64_t in_a_round = team.threads / mapping.members;
  mapping.rounds = (mapping.points + in_a_round - 1) / in_a_round;
  return mapping;
}

std::int64_t parallelism(const FlatNest& nest) {
  return free_points(nest) * round_down(most_terms(nest) / (2 * kMinTermsPerMember));
}

}  // namespace weft::backends::cuda
