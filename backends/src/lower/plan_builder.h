// Collects a plan's steps in order, fusing nests as they arrive.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <vector>

#include "backends/src/lower/lower.h"
#include "backends/src/lower/nest.h"
#include "backends/src/lower/nest_plan.h"

namespace weft::backends {

/// A block inside a loop or a branch.
struct Nesting {
  std::int64_t trips = 1;  // how often it runs each time it is reached; a guess for a While
  bool counted = false;    // it is a Loop's body, so addresses may depend on its trip
  bool parallel = false;
  std::vector<int> written;  // the buffers from outside that it may write
  int workers = 1;
};

/// Whether `allocate_for_vectors` departs from row-major order.
bool swaps_last_axes(const Type& type);

class PlanBuilder {
 public:
  PlanBuilder(const Machine& machine, const CompileOptions& options);

  const Machine& machine() const { return machine_; }
  const CompileOptions& options() const { return options_; }

  /// The row-major view of a new buffer: in the arena, or the program's input or output.
  View allocate(const Type& type, int external = -1);
  /// A new buffer in the arena. If its last axes are too short to fill a vector and the one before
  /// them is long, that goes last in memory; the first `fixed` axes never move.
  View allocate_for_vectors(const Type& type, int fixed = 0);
  bool is_scratch(int buffer) const { return plan_.buffers[buffer].external < 0; }

  void emit(const Shape& shape, const Store& store, const Mask& serial = {},
            const Mask& may_collide = {});
  /// Makes the store only where the target holds NaN, which is rare.
  void emit_mending(const Shape& shape, const Store& store);
  void emit(Step step);
  /// The steps that `fill` emits.
  Block nested(Nesting nesting, absl::FunctionRef<void()> fill);

  /// How many times over the loops around would compute `x` with the same result.
  std::int64_t repeats(const ExprPtr& x) const;
  /// Emits a store to a new buffer before those loops.
  void emit_hoisted(const Shape& shape, const Store& store);

  /// Fills a new buffer, before all loops.
  View emit_counter(const NestPlan::Counter& counter, std::int64_t length);

  int loop_depth() const;
  bool in_parallel_loop() const;
  /// Those that the parallel loops around leave to each of their workers.
  int threads() const;
  /// Records that a whole array is moved, if that happens in every trip of a sequential loop.
  void note_copy(std::int64_t bytes);

  NestPlan finish() &&;

 private:
  struct OpenBlock {
    Nesting nesting;
    int first_buffer = 0;  // those from this one on were made inside
    Block steps;
  };

  void append(Block& block, Nest nest);
  void flatten_nests(Block& block, std::vector<FlatNest>& flat) const;
  /// The outermost open block in which `x` has the value it has here, and would be computed less
  /// often.
  int invariant_level(const ExprPtr& x) const;

  Machine machine_;
  CompileOptions options_;
  Plan plan_;
  std::vector<Nest> nests_;  // until `finish`, a Launch's kernel is an index into these
  std::vector<OpenBlock> open_;
  std::map<int, NestPlan::Counter> counters_;
};

}  // namespace weft::backends
