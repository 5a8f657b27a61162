#pragma once

// The values of a nest's nodes at one point, as one thread computes them.

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "backends/src/kernel/builder.h"
#include "backends/src/lower/flat_nest.h"

namespace weft::backends::cuda {

using Terms = std::vector<Term>;

/// How a nest reaches its arrays, and its longer ops.
struct Access {
  Access(const FlatNest& nest, Shape pointer_alignments);

  Shape alignments;  // as for choose_mapping
  bool outlines;     // it has so many long ops that a copy of each would be slow to compile
  /// For some loads and targets, a pointer to an array of the thread's own, which has the element
  /// at its slot; see `slots_of`.
  absl::flat_hash_map<int, int> held;
};

/// It must not outlive the block of code that it was made in.
class Point {
 public:
  /// Inside a reduction, its axes follow the nest's. The point stands for `vector` of them along
  /// the last, and the first has that `slot`.
  struct Place {
    Terms coordinates;
    int vector = 1;
    std::int64_t slot = 0;
  };

  Point(KernelBuilder& builder, const FlatNest& nest, const Access& access, Place place)
      : builder_(builder), nest_(nest), access_(access), place_(std::move(place)) {}

  int vector() const { return place_.vector; }
  void set(int node, Term value) { values_[{node, 0}] = value; }
  Term value(int node, int lane = 0);
  /// Makes the stores, after computing all their values.
  void store(const std::vector<FlatNest::Store>& stores);
  /// Copies a load that is held from memory to its slots.
  void hold(int node);

 private:
  Term compute(int number, int lane);
  Term load(int number, int lane);
  Term offset(const Node& leaf, int lane);
  Term slot(int lane) { return builder_.literal(i32, place_.slot + lane); }

  KernelBuilder& builder_;
  const FlatNest& nest_;
  const Access& access_;
  Place place_;
  absl::flat_hash_map<std::pair<int, int>, Term> values_;
};

}  // namespace weft::backends::cuda
