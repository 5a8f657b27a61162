// What an equation is in the user's terms, after transforms have rearranged it.
//
// Note [Origins]
//
// `checked` sees a program only after vmap and grad have run, yet names a fault's step and lane. So
// beside its source line an equation has an Origin, which the fingerprint ignores and which never
// changes what a program computes. It travels as the line does: a pass rewrites each equation under
// that equation's call site, and whatever the rule records inherits it. A rule that knows better,
// because it cuts a loop into pieces or adds a batch axis, opens an OriginScope and says so.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/graph.h"

namespace weft::ir {

/// Each role means something for the ops named, and nothing for the others that inherit it.
enum class Role : std::uint8_t {
  kPlain,
  kSteps,       ///< A loop of the user's. Its step is `offset + size * position` in xs.
  kPieces,      ///< A loop around a part of a kSteps. It adds the same to that one's step.
  kChunks,      ///< A loop over the chunks of a vmap. It adds the same to the lane's number.
  kReplay,      ///< A while loop that takes a user's steps again, in an order of its own.
  kOwnIndex,    ///< A gather or scatter whose indices the library puts out of range on purpose.
  kIndexBelow,  ///< A cond, comparison, max or min of an index that should be in [0, size).
  kIdleWrite,   ///< A masked scatter, and the gather and select that give its idle lanes no change.
};

/// One vmap around an equation.
struct Lane {
  int axis = -1;            // in the Origin's shape; -1 if the equation is in no one lane
  std::int64_t offset = 0;  // the number of the first lane
  /// How many vmaps inside this one have yet to reach the equation. A custom rule is batched only
  /// when it is used, which may be after an outer vmap has passed.
  int awaited = 0;
};

/// Adds a vmap around the others, but for those that await it.
std::vector<Lane> with_lane(std::vector<Lane> lanes, const Lane& added);

struct Origin : std::enable_shared_from_this<Origin> {
  bool backward = false;  // only reverse mode computes it
  Role role = Role::kPlain;
  std::int64_t size = 0;
  std::int64_t offset = 0;
  /// The lanes' axes hold only for an equation whose `domain` has this shape.
  Shape shape;
  std::vector<Lane> lanes;  // the outermost first
  /// What to blame for a NaN that starts here, such as "a singular matrix". It is a literal.
  const char* culprit = nullptr;

  void mix_into(Fingerprint& hash) const;
};

const Origin& origin_of(const Equation& equation);

/// The call site under which a pass rewrites the equation.
CallSite site_of(const Equation& equation);

/// The value whose elements are the places where the equation can go wrong: an index if it takes
/// one, or an effect's condition, and otherwise its first output. -1 if it has none of those.
Var domain(const Equation& equation);

/// The equation's lanes, with axes that hold for its domain.
std::vector<Lane> lanes_of(const Graph& graph, const Equation& equation);

/// Equations recorded while it lives share one Origin, which starts as a copy of the call site's.
/// It may be changed until the graph that holds them is finished.
class OriginScope {
 public:
  OriginScope();
  explicit OriginScope(Role role, std::int64_t size = 0, std::int64_t offset = 0);

  Origin* operator->() const { return origin_.get(); }

 private:
  std::shared_ptr<Origin> origin_;
  SiteOverride site_;
};

// Each of these gives the same program, with other origins at every depth.

/// As a part of the backward pass.
GraphPtr in_backward_pass(const GraphPtr& graph);
/// Inside one more vmap, whose lanes all share it.
Primitive shared_by_lanes(Primitive p);

}  // namespace weft::ir
