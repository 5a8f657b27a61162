// Judgements that many passes make, and that hold on any machine.
#pragma once

#include <cstdint>

namespace weft::ir {

/// How many steps a pass looks from a value, and along a graph, before it gives up. A bound keeps
/// it linear in the size of the program.
inline constexpr int kShortSearch = 12;
inline constexpr int kLongSearch = kShortSearch * 16;

/// Whether so few elements cost less one at a time than the whole does a vector at a time.
constexpr bool is_thin(std::int64_t part, std::int64_t whole) { return part <= whole / 16; }

/// In ScalarOpInfo's units. Arithmetic, division and square roots cost less than a store and a load
/// that miss the cache; transcendental functions cost more.
inline constexpr int kCheapCost = 8;

/// Going through fewer bytes costs less than a branch around them, which also stops tiling.
inline constexpr std::int64_t kBytesWorthABranch = 2048;

/// What a part must be smaller than its whole by, to repay the extra steps that it takes.
inline constexpr std::int64_t kClearGain = 4;

}  // namespace weft::ir
