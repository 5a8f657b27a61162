// Which axes of which values are the same axis.
//
// Each primitive ties some axes of its operands to axes of its results, in the sense that entry i
// of the one depends on entry i of the other alone. A set of tied axes is a dimension. If nothing
// cuts across a dimension, the graph can be run on any range of it by itself.
#pragma once

#include <vector>

#include "backends/src/machine/vocabulary.h"

namespace weft::backends {

class Dimensions {
 public:
  /// One occurrence of a graph: the same body has different dimensions in different equations.
  struct Scope {
    const Graph* graph = nullptr;
    std::vector<int> first_axis;             // for each Var, the number of its axis 0
    std::vector<std::vector<Scope>> bodies;  // for each equation
  };

  explicit Dimensions(const Graph& graph);

  const Scope& root() const { return root_; }
  /// The dimension that an axis belongs to.
  int of(const Scope& scope, Var v, int axis) const {
    return dimension_of_[scope.first_axis[v] + axis];
  }
  /// Where the value has that dimension, or -1.
  int axis_of(const Scope& scope, Var v, int dimension) const;
  /// False if some op mixes its entries other than by summing them, or needs to know their
  /// positions.
  bool is_separable(int dimension) const { return !mixed_[dimension]; }

 private:
  class Rules;

  std::vector<int> dimension_of_;  // each axis
  Mask mixed_;
  Scope root_;
};

}  // namespace weft::backends
