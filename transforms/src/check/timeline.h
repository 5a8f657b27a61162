// Numbers every place at which a run of a program can go wrong, in the order of execution.
//
// A first-order equation has a moment for each element of its domain, and one more for a fault in
// no particular element. An equation with bodies has one moment of its own, and then those of its
// bodies, once for each trip. So one integer says which equation, in which trip of every loop
// around it, and in which element, and of two faults the smaller number came first.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "ir/src/core/graph.h"

namespace weft::transforms {

class Timeline {
 public:
  /// Every moment is less than this.
  static constexpr std::uint64_t kEnd = std::uint64_t{1} << 60;

  /// For a whole program, and a moment after it for each result. Throws if it has too many.
  explicit Timeline(const ir::Graph& program);

  /// How many trips of a while loop have moments of their own. Later ones share the last.
  std::uint64_t while_trips() const { return while_trips_; }

  /// The first moment of each equation, and then the graph's span.
  std::shared_ptr<const std::vector<std::uint64_t>> starts(const ir::Graph& graph) const;
  std::uint64_t span(const ir::Graph& graph) const { return starts(graph)->back(); }

  /// The first moment of `bodies[body]`, counted from that of its trip.
  std::uint64_t body_start(const ir::Primitive& primitive, int body) const;
  std::uint64_t trip_span(const ir::Primitive& primitive) const;

 private:
  std::uint64_t span(const ir::Graph& graph, const ir::Equation& equation) const;

  std::uint64_t while_trips_ = 0;
};

/// The bodies that running it may enter, which leaves out a custom function's rules.
std::vector<ir::GraphPtr> running_bodies(const ir::Primitive& primitive);

}  // namespace weft::transforms
