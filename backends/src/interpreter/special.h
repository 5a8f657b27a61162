// The scalar functions that the standard library lacks.
#pragma once

#include <array>
#include <cstdint>

namespace weft::backends::interpreter {

/// The inverse of erf, to within a few units in the last place.
double erf_inv(double y);

/// Threefry-2x32 with 20 rounds. Each u64 packs two words, the first in its high half.
std::uint64_t threefry(std::uint64_t key, std::uint64_t counter);

/// Philox-4x32 with 10 rounds: words 0:1 and 2:3 of the hash, packed as for `threefry`.
std::array<std::uint64_t, 2> philox(std::uint64_t key, std::uint64_t counter_high,
                                    std::uint64_t counter_low);

}  // namespace weft::backends::interpreter
