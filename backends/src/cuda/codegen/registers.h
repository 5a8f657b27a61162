#pragma once

// What the threads of a resident kernel keep in their registers.
//
// A nest that runs along one row deals its elements out to the threads in a way that depends only
// on the row's length. So a row that only such nests touch never passes between threads, and needs
// neither memory nor barriers. And whatever a nest reads afresh in each trip of a loop, as it does
// a weight, each thread can read once before the loop.

#include <cstdint>
#include <map>
#include <vector>

#include "backends/src/cuda/codegen/kernel_source.h"
#include "backends/src/cuda/codegen/mapping.h"

namespace weft::backends::cuda {

/// The most elements of a row that one thread holds. Code that names registers is unrolled.
inline constexpr std::int64_t kMaxRowSlots = 2 * kCard.chains + 1;

/// Half of what a thread of such a team has.
std::int64_t spare_register_bytes(const Team& team);

/// For `Team::vector`: as wide as the tile's arrays want, if its long rows are aligned.
int team_vector(const Block& tile, const std::vector<FlatNest>& nests);

struct Rows {
  /// With a copy in registers of each row in global memory that it used to go over several times.
  Block tile;
  std::map<int, std::int64_t> bytes;  // of each buffer that is held, for one thread
  std::int64_t live_bytes = 0;
};

Rows hold_rows(const Block& tile, const Team& team, const Setting& setting);

struct Weights {
  Mapping mapping;
  std::vector<int> loads;  // nodes of the nest
  std::int64_t bytes = 0;
};

/// Of the loads through pointers that are `fixed`, those that fit in so many bytes.
Weights hold_weights(const Launch& launch, const FlatNest& nest, const Team& team,
                     const ir::Mask& fixed, std::int64_t bytes);

/// What one thread needs to hold a node. A register has four bytes, whatever is in it.
std::int64_t held_bytes(const FlatNest& nest, const Mapping& mapping, const Node& node);

}  // namespace weft::backends::cuda
