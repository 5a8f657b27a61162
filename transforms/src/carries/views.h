// Keeping an array and its views recognisable as one array; see Note [Sources].
#pragma once

#include "ir/src/analysis/rearrangement.h"
#include "ir/src/array/value.h"
#include "ir/src/core/graph.h"

namespace weft::transforms {

/// A value, as a rearrangement of another.
struct Viewed {
  Array base;
  ir::Rearrangement view;

  /// Of which `value` is `view`.
  static Viewed behind(const Array& value, const ir::Rearrangement& view);
  /// Records the views.
  Array value() const;
};

/// The same program, in which each cond takes an array only once and makes its views of it inside,
/// and returns what it updates in the form in which it took it. Otherwise branches that reach one
/// array by different ways would seem to update different ones.
ir::GraphPtr sink_views(const ir::GraphPtr& graph);

}  // namespace weft::transforms
