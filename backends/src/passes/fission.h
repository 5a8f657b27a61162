// Dividing a scan's step into stages, of which only the middle one has to run step by step.
//
//   ahead   small carries that depend on nothing but themselves and the xs, such as a key
//   before  work on those and the xs alone, such as drawing noise or projecting the input
//   step    the recurrence
//   after   work that no later step waits for, such as a readout or a weight's gradient
//
// Work leaves the step only if it gains from being batched over time: a thin product becomes a
// matrix product, and a costly function of a few elements fills its vectors.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backends/src/machine/tuning.h"
#include "ir/src/core/graph.h"

namespace weft::backends {

/// A term that every step adds to a carry, which nothing else reads.
struct DeferredSum {
  int carry = 0;
  ir::Var term = -1;
  /// If the term is a product, reordered or widened, that product and then those ops; it is never
  /// stored.
  std::vector<ir::Equation> product;
  ir::Vars operands;  // those of the product, or else the term
};

struct Fission {
  ir::Graph body;  // without the additions of the deferred sums
  ir::Vars consts, carry, xs, next_carry, ys;

  ir::Mask runs_ahead;  // for each carry
  ir::Vars prepared;    // what `before` gives the later stages
  ir::Vars saved;       // what the step gives `after`
  ir::Mask is_late;     // for each Var, whether `after` computes it
  std::vector<DeferredSum> sums;

  /// Of the values that now exist for many steps at once.
  std::int64_t bytes_per_step = 0;
};

/// Nothing, if no work is worth moving or the step has effects.
std::optional<Fission> plan_fission(const ir::Graph& body, const ir::ScanAttrs& scan,
                                    const Tuning& tuning);

}  // namespace weft::backends
