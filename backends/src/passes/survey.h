// What a graph does with each entry of one dimension: the facts from which a tile's length follows.
#pragma once

#include <cstdint>
#include <vector>

#include "backends/src/passes/dimensions.h"

namespace weft::backends {

/// A width is a value's elements for each entry. Equations count at every depth.
struct Survey {
  Survey(const Dimensions& dimensions, int dimension);

  /// A product, outside any loop, that sums over the dimension.
  struct PartialProduct {
    std::int64_t bytes;
    std::int64_t terms_per_entry;
  };

  const Graph& graph;
  std::int64_t widest_in_loop = 0, widest_outside = 1;
  std::int64_t widest_strided = 0;  ///< Of the values in which it is the last long axis.
  /// The entries whose windows come to the size of a scatter's operand, which every tile would
  /// have.
  std::int64_t scattered = 0;
  bool turns_rows = false;  ///< A scan of cheap steps runs along the last axis of an array.
  bool has_matrix_product = false;
  bool has_tiny_products = false;  ///< One for each entry, too small for a register tile.
  /// The factors that every tile reads whole, and the fewest rows that an entry gives one of them.
  std::int64_t shared_bytes = 0, rows = INT32_MAX;
  std::vector<PartialProduct> partial_products;
  /// The work that does not involve the dimension, which every tile would repeat.
  double repeated_work = 0;
  /// The work in loops that each tile runs until its last entry is done. Then the same, with each
  /// op's multiplied by the entries that it needs to keep a core's vector units busy.
  double ragged_work = 0, ragged_entries = 0;
  double ragged_step = 1;  ///< The most work for one entry in a trip of such a loop.
};

}  // namespace weft::backends
