#include "backends/src/cuda/codegen/mapping.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>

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

void choose_members(const FlatNest& nest, const Team& team, bool within_warps, Mapping& mapping) {
  const std::int64_t busy = team.is_grid ? kCard.threads() : team.threads;
  std::int64_t members = round_down(busy / round_up(mapping.points));
  mapping.members_adjacent = within_warps || terms_are_adjacent(nest);
  if (within_warps) {
    members = std::min<std::int64_t>(members, kWarpThreads);
  } else if (mapping.members_adjacent) {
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

/// If it does not, vectors would only make it longer to compile.
bool waits_for_memory(const FlatNest& nest) {
  const NestWork all = work(nest);
  const auto bytes = static_cast<double>(all.bytes_read + all.bytes_written);
  return all.instructions <= ir::kClearGain * kCard.instructions_per_byte * bytes;
}

int choose_vector(const FlatNest& nest, const Team& team, const Shape& alignments) {
  const int vector = team.is_grid ? wanted_vector(nest) : row_vector(team, free_points(nest));
  const bool is_row = nest.shape.size() == 1;
  if (team.is_grid && !waits_for_memory(nest)) return 1;
  const auto can_store = [&](const FlatNest::Store& store) {
    const Node& target = nest.nodes[store.target];
    return is_row && !team.is_grid ? target.is_stored()
                                   : is_vector_access(target, vector, alignments);
  };
  return (is_row || nest.shape.back() % vector == 0) && std::ranges::all_of(nest.stores, can_store)
             ? vector
             : 1;
}

int choose_term_vector(const FlatNest& nest, const Node& reduction, const Team& team,
                       const Mapping& mapping, const Shape& alignments) {
  const Shape& extents = reduction.extents;
  if (team.threads == 1 || extents.empty()) return 1;
  if (!team.is_grid && extents.size() == 1 && mapping.members == team.threads)
    return row_vector(team, extents[0]);
  const auto vector = static_cast<int>(
      std::min<std::int64_t>(wanted_vector(nest), round_down(product(extents) / mapping.members)));
  const auto gains = [&](const Node& x) {
    return x.reduction == reduction.reduction && is_vector_access(x, vector, alignments);
  };
  // The terms that are left over must not outnumber the members.
  const std::int64_t rest = extents.back() % vector;
  return mapping.members_adjacent && rest <= (extents.size() == 1 ? mapping.members : 0) &&
                 std::ranges::any_of(nest.nodes, gains)
             ? vector
             : 1;
}

/// A factor's NaN or infinity leaves nothing finite in a whole row or column of a product. So the
/// diagonal of a square of it tells whether any of the square needs mending.
bool take_witnesses(const FlatNest& nest, const Team& team, Mapping& mapping) {
  const int last = ir::count(nest.shape) - 1;
  if (nest.reductions.size() != 1 || last < 1) return false;
  const std::vector<Node> factors = ir::pick(nest.nodes, nest.nodes[nest.reductions[0]].args);
  const auto only_factor = [&](int axis) {
    const bool first = factors.front().varies_along(axis);
    return first == factors.back().varies_along(axis) ? -1 : first ? 0 : 1;
  };
  for (int axis = 0; axis < last && only_factor(last) >= 0; ++axis) {
    const bool is_longer = mapping.across < 0 || nest.shape[axis] > nest.shape[mapping.across];
    if (only_factor(axis) == 1 - only_factor(last) && is_longer) mapping.across = axis;
  }
  if (mapping.across < 0) return false;
  mapping.points = 1;
  for (Digit& digit : mapping.digits) {
    if (digit.axis == last || digit.axis == mapping.across)
      digit = {digit.axis, ceil_div(digit.radix, team.threads), team.threads};
    mapping.points *= digit.radix;
  }
  mapping.rounds = mapping.points;
  return true;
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

Shape alignments_of(const Launch& launch) {
  return ir::each(launch.arguments, [](const Address& address) {
    std::int64_t bytes = std::gcd(kBufferAlignment, address.offset);
    for (const std::int64_t stride : address.strides) bytes = std::gcd(bytes, stride);
    return bytes;
  });
}

bool is_vector_access(const Node& leaf, int vector, const Shape& alignments) {
  const Shape strides = ir::join(leaf.strides, leaf.reduced_strides);
  if (!leaf.is_stored() || vector == 1 || strides.empty()) return false;
  const std::int64_t width = ir::byte_width(leaf.dtype);
  const std::int64_t bytes = std::min(vector * width, kBufferAlignment);
  const auto keeps_aligned = [&](std::int64_t elements) { return elements * width % bytes == 0; };
  return strides.back() == 1 && alignments[leaf.pointer] % bytes == 0 &&
         keeps_aligned(leaf.constant) &&
         std::all_of(strides.begin(), strides.end() - 1, keeps_aligned);
}

int wanted_vector(const FlatNest& nest) {
  const auto is_narrow = [](const Node& x) {
    return x.is_stored() && ir::byte_width(x.dtype) <= 2 &&
           ir::contains(ir::join(x.strides, x.reduced_strides), 1);
  };
  return std::ranges::any_of(nest.nodes, is_narrow) ? 8 : 4;
}

int row_vector(const Team& team, std::int64_t length) {
  return static_cast<int>(std::min<std::int64_t>(team.vector, round_down(length / team.threads)));
}

Mapping choose_mapping(const FlatNest& nest, const Team& team, const Shape& alignments,
                       bool within_warps) {
  Mapping mapping{.points = free_points(nest)};
  for (int axis = ir::count(nest.shape) - 1; axis >= 0 && !nest.serial[axis]; --axis) {
    mapping.digits.push_back({axis, nest.shape[axis]});
  }
  mapping.term_vectors.resize(nest.reductions.size(), 1);
  if (nest.mends) {
    if (team.is_grid && take_witnesses(nest, team, mapping)) return mapping;
  } else if (!nest.reductions.empty()) {
    choose_members(nest, team, within_warps, mapping);
    mapping.term_vectors = ir::each(nest.reductions, [&](int r) {
      return choose_term_vector(nest, nest.nodes[r], team, mapping, alignments);
    });
  } else if (!nest.shape.empty() && !nest.serial[0] &&
             (!team.is_grid || mapping.points >= kMinVectorPoints)) {
    if (const int across = transposed_axis(nest); across >= 0 && team.is_grid) {
      take_squares(mapping.digits, across);
    } else {
      mapping.vector = choose_vector(nest, team, alignments);
      mapping.points /= mapping.vector;
      mapping.digits[0].radix /= mapping.vector;
      mapping.digits[0].step = mapping.vector;
    }
  }
  mapping.rounds = ceil_div(mapping.points, team.threads / mapping.members);
  return mapping;
}

std::int64_t slots_of(const FlatNest& nest, const Mapping& mapping, const Node& node) {
  if (node.reduction < 0)
    return mapping.rounds * mapping.vector + (free_points(nest) % mapping.vector != 0 ? 1 : 0);
  const int vector = mapping.term_vectors[node.reduction];
  const std::int64_t terms = product(nest.nodes[nest.reductions[node.reduction]].extents);
  return mapping.rounds *
         (ceil_div(terms / vector, mapping.members) * vector + (terms % vector != 0 ? 1 : 0));
}

std::int64_t parallelism(const FlatNest& nest) {
  return free_points(nest) * round_down(most_terms(nest) / (2 * kMinTermsPerMember));
}

}  // namespace weft::backends::cuda
