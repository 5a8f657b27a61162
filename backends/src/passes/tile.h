// A graph restricted to a range of one of its dimensions.
//
// In a tile each value is one of three things. It has the dimension, and is a slice of the whole.
// Or it is shared, the same in every tile. Or it was summed over the dimension, and is partial: the
// sum over all tiles is the true value, which holds only so long as nothing but linear ops touch
// it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>

#include "backends/src/passes/dimensions.h"
#include "ir/src/array/value.h"

namespace weft::backends {

class Tile {
 public:
  Tile(const Dimensions& dimensions, int dimension);

  /// Whether the tiles add up to the graph.
  bool is_valid() const { return valid_; }

  /// Of the root graph's values: where the dimension is, or -1.
  int axis(Var v) const { return axis(dimensions_.root(), v); }
  bool is_partial(Var v) const { return is_partial(dimensions_.root(), v); }

  /// Traces the graph for `length` entries. `is_first`, a bool, must be set in exactly one tile.
  Arrays apply(std::int64_t length, const Arrays& arguments, const Array& is_first) const;

 private:
  using Scope = Dimensions::Scope;

  int axis(const Scope& scope, Var v) const { return dimensions_.axis_of(scope, v, dimension_); }
  bool is_partial(const Scope& scope, Var v) const {
    return varies_.at(&scope)[v] && axis(scope, v) < 0;
  }

  Mask propagate(const Scope& scope, const Mask& params);
  Mask propagate(const Equation& equation, const std::vector<Scope>& bodies, Mask inputs);
  Mask addends(const Scope& scope, int position) const;
  bool stops_by_lane(const Scope& scope, int position) const;
  bool check(const Scope& scope, bool by_lane);
  bool check_bodies(const Scope& scope, int position, bool by_lane);

  Type resized(const Scope& scope, Var v, std::int64_t length) const;
  Primitive resized_primitive(const Scope& scope, int position, std::int64_t length) const;
  Arrays apply(const Scope& scope, std::int64_t length, const Arrays& arguments,
               const Array& is_first) const;

  const Dimensions& dimensions_;
  int dimension_;
  absl::flat_hash_map<const Scope*, Mask> varies_;  // whether each Var differs between tiles

  bool valid_ = false;
};

}  // namespace weft::backends
