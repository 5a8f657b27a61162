// A nest in canonical form: its formulas as one list, its axes in memory order and as few as can
// be, its buffers replaced by pointer parameters. Nests that compute the same thing come out equal.
#pragma once

#include <cstdint>
#include <vector>

#include "backends/src/lower/nest.h"
#include "backends/src/plan/launch_note.h"
#include "ir/src/core/graph.h"

namespace weft::backends {

/// An Expr whose operands are earlier nodes.
struct Node {
  Expr::Kind kind{};
  DType dtype = f32;
  ScalarOp op{};
  std::int64_t constant = 0;  // a literal's bits, or a leaf's offset in elements
  int pointer = -1;
  Shape strides;          // of a leaf, along the nest's axes
  Shape reduced_strides;  // and along those of the reduction around it
  Shape extents;
  std::vector<int> args;
  int reduction = -1;      // which one it is part of, or is
  bool zero_wins = false;  // in a sum of products; see Note [Zero wins]

  std::uint64_t axes = 0;         // bit i is set if it varies along the nest's axis i
  bool varies_innermost = false;  // along the last reduced axis

  bool is_leaf() const { return kind == Expr::Kind::kIndex || kind == Expr::Kind::kLoad; }
  bool is_stored() const { return kind == Expr::Kind::kLoad && args.empty(); }
  bool is_reduction() const { return kind == Expr::Kind::kReduce; }
  bool varies_along(int axis) const { return axis >= 0 && (axes >> axis & 1) != 0; }
};

struct FlatNest {
  struct Store {
    int target, value;
  };

  Shape shape;
  Mask serial;  // such axes come first
  Mask may_collide;
  std::vector<Node> nodes;
  std::vector<int> reductions;  // their nodes
  std::vector<Store> stores;
  std::vector<bool> may_alias;
  bool mends = false;  // as in Nest
  /// On a GPU, the node x - peak in a sum that must itself find that peak, and store it where it
  /// would be loaded from; or -1. See Note [One pass].
  int shifted = -1;
};

/// Also gives the address to pass for each pointer.
FlatNest flatten(const Nest& nest, std::vector<Address>& arguments);

/// For each node, whether its value is used. A store's target is only an address.
Mask used_values(const FlatNest& nest);

/// For each pointer. A nest that mends is taken to find no NaN.
std::vector<Traffic> traffic(const FlatNest& nest);

NestWork work(const FlatNest& nest);

ir::Fingerprint fingerprint(const FlatNest& nest);

std::shared_ptr<const LaunchNote> make_note(const Nest& nest, const FlatNest& flat);

}  // namespace weft::backends
