#pragma once

namespace weft::ir {

/// Far above real use, and low enough that the axes of a product's two operands fit in a machine
/// word.
inline constexpr int kMaxRank = 32;

}  // namespace weft::ir
