// How each equation of a graph could take part in a region, considered by itself.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "backends/src/passes/dimensions.h"
#include "backends/src/passes/regions.h"

namespace weft::backends {

class Fitter {
 public:
  Fitter(const Graph& graph, const Surroundings& around, const TilePolicy& policy);

  const Terrain& terrain() const { return terrain_; }

  /// The fit in which its value number `k`, counting inputs and then outputs, is cut along `axis`;
  /// nothing if that would be wrong, or the policy finds it slower than leaving it whole.
  std::optional<Fit> fit(const Equation& equation, int k, int axis);
  /// One for each dimension that allows it.
  std::vector<Fit> all_fits(const Equation& equation);

 private:
  /// An equation as a graph of its own, with a parameter for each operand.
  struct Alone {
    Alone(const Graph& whole, const Equation& equation);

    Graph graph;
    Dimensions dimensions;
  };

  const Alone& alone(const Equation& equation);

  Terrain terrain_;
  const TilePolicy& policy_;
  /// Outer products and views of them. Lowering recomputes one wherever it is used, unless it is a
  /// region's result, so they stay outside.
  Mask never_stored_;
  std::vector<std::unique_ptr<Alone>> alone_;
};

}  // namespace weft::backends
