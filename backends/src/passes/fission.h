// Dividing a scan's step into stages, of which only the middle one has to run step by step.
//
//   ahead   small carries that depend on nothing but each other and the xs, such as a key
//   before  work on those and the xs alone, such as drawing noise or projecting the input
//   step    the recurrence
//   after   work that no later step waits for, such as a readout or a weight's gradient
//
// Work leaves the step only if it gains from being batched over time: a thin product becomes a
// matrix product, and a costly function of a few elements fills its vectors. Sums of such a
// product's factors go with it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backends/src/machine/vocabulary.h"

namespace weft::backends {

struct FissionLimits {
  /// Shorter scans and smaller products are left alone.
  std::int64_t min_steps;
  double min_product_work;
  /// A function of fewer elements does not fill a vector.
  std::int64_t lanes;
  /// A product with no more rows, or no more terms, gains from batching over time.
  std::int64_t max_thin_rows, max_thin_terms;
  /// What passes between the stages: of one value in one step, and of a chunk of steps.
  std::int64_t max_staged_bytes, chunk_bytes, max_chunk_steps;
  /// A scan that stacks more than `chunk_bytes` anyway may stage as much again.
  bool stages_like_stacks = false;

  /// The same, but acting on tiny shapes, for tests.
  FissionLimits eager() const {
    FissionLimits tiny = *this;
    tiny.min_steps = 2;
    tiny.min_product_work = 1;
    tiny.max_chunk_steps = 3;
    return tiny;
  }
};

/// A term that every step adds to a carry, which nothing else reads.
struct DeferredSum {
  int carry = 0;
  Var term = -1;
  /// If the term is a product, reordered or widened, that product and then those ops; it is never
  /// stored.
  std::vector<Equation> product;
  Vars operands;  // those of the product, or else the term
};

struct Fission {
  Graph body;  // without the additions of the deferred sums
  Vars consts, carry, xs, next_carry, ys;

  Mask runs_ahead;  // for each carry
  Vars prepared;    // what `before` gives the later stages
  Vars saved;       // what the step gives `after`
  Mask is_late;     // for each Var, whether `after` computes it
  std::vector<DeferredSum> sums;

  /// Of the values that now exist for many steps at once.
  std::int64_t bytes_per_step = 0;
};

/// Nothing, if no work is worth moving or the step has effects.
std::optional<Fission> plan_fission(const Graph& body, const ir::ScanAttrs& scan,
                                    const FissionLimits& limits);

}  // namespace weft::backends
