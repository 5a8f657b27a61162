// A loop nest: what one kernel computes, before anything is decided about how.
#pragma once

#include <vector>

#include "backends/src/lower/expr.h"
#include "backends/src/machine/machine.h"
#include "backends/src/plan/footprint.h"
#include "ir/src/core/lists.h"

namespace weft::backends {

struct Store {
  ExprPtr target;  // a load of the element to write
  ExprPtr value;
};

/// At each point of `shape`, evaluates every value and then makes every store.
struct Nest {
  Shape shape;
  std::vector<Store> stores;
  /// Points that differ along these axes may write the same element, so they run in row-major
  /// order.
  Mask serial;
  /// On a GPU: it has one store, and skips every point where that would not replace a NaN.
  bool mends = false;
  /// They also may along these, if two threads do not keep pace along the serial ones.
  Mask may_collide;
};

/// A nest of one store, without the axes of length one.
Nest make_nest(const Shape& shape, const Store& store, const Mask& serial = {},
               const Mask& may_collide = {});

Footprint footprint(const Nest& nest);

/// Does the work of `later` inside `earlier`, if that is both legal and profitable. What `earlier`
/// stores then reaches `later` in registers.
bool try_fuse(Nest& earlier, const Nest& later);

/// The most nodes in a formula, or in a nest that has a reduction. It bounds recursion, and the
/// time to compile a kernel.
inline constexpr int kMaxFormulaSize = kCpu.loop_instructions;

/// The most instructions per element after a reduction, whose register tile repeats them.
inline constexpr int kMaxEpilogueCost = 64;

}  // namespace weft::backends
