// Note [Named axes]
//
// A named axis is a set of lanes that all run one function, and meet at its kCollective equations.
// Nothing here knows what a lane is. A binder, such as vmap, does two things:
//
//   1. It traces the function inside an AxisScope. A collective looks its name up there, and
//      records the axis's size, so a graph says all that it means and can be cached as usual.
//   2. It replaces the collectives over its axis with whatever joins its lanes.
//
// Between the two the axis is free in the graph, and other transforms see ordinary equations.
// psum is linear and is its own transpose, so derivatives are those of the joint function from all
// the lanes' arguments to all the lanes' results.
//
// A collective joins only the lanes that reach it. So no pass may move one into or out of a branch
// or a while loop, or change which trips of a while loop the lanes take together.
//
// Note [Ranks]
//
// Lanes may be processes. Their collectives name a Transport and are never replaced, so transforms
// apply outside the binder as they do inside. Every rank must reach each of them, which is proved
// of the graph (analysis/divergence.h), and must run the same program, which is checked at each
// call (runtime/src/caches/roll_call.h). Only once no transform can follow do they become messages,
// in a fixed order (backends/src/passes/form_messages.cpp).
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/src/array/transports.h"
#include "ir/src/array/value.h"
#include "ir/src/core/graph.h"

namespace weft::ir {

/// Makes a name known to the collectives that this thread traces while it lives.
class AxisScope {
 public:
  /// A binder whose lanes do not run together cannot join them. It gives each lane's position as
  /// `index`, a traced scalar, and every other collective is then an error.
  AxisScope(std::string_view name, std::int64_t size, Array index = {});
  AxisScope(std::string_view name, const detail::Transport& ranks);
  AxisScope(const AxisScope&) = delete;
  AxisScope& operator=(const AxisScope&) = delete;
  ~AxisScope();

  /// The innermost scope of that name. Throws if there is none.
  static const AxisScope& find(std::string_view name);
  /// Equal wherever every name means the same, and so a function traces to the same graph.
  static Fingerprint all();

  const AxisName& name() const { return name_; }
  std::int64_t size() const { return size_; }

  Array index() const;
  /// Applies a collective that takes an operand.
  Array join(CollectiveAttrs::Kind kind, const Array& x, AxisList sources = {}) const;

 private:
  static const AxisScope* search(std::string_view name);

  const AxisScope* outer_;
  AxisName name_;
  std::int64_t size_;
  Array index_;
  int rank_ = 0;
  Fingerprint all_;
};

/// Applies a collective of another kind over the axis of `like`.
Array collective(CollectiveAttrs::Kind kind, CollectiveAttrs like, const Arrays& operands);

/// One collective over each axis that is free in `primitive`, its bodies and rules included.
std::vector<CollectiveAttrs> free_axes(const Primitive& primitive);
/// Those of them whose lanes are in this process, and so may part ways; and the numbers of the
/// rest.
std::vector<CollectiveAttrs> local_axes(const Primitive& primitive);
std::vector<int> transports_in(const Primitive& primitive);

/// Reports that a program in which `axis` is free was to be run.
[[noreturn]] void fail_unbound(const AxisName& axis);
/// Throws if an axis is free in a program that is about to be compiled.
void check_axes_are_bound(const Graph& graph);

}  // namespace weft::ir
