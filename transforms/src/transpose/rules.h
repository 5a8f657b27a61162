// The transposition rules. Each takes the cotangents of an equation's outputs, not all of them
// zero, and adds to those of its linear inputs. An input that stands where only a tangent can, yet
// depends on none, is zero.
#pragma once

#include "ir/src/core/diagnostics.h"
#include "transforms/src/split/split.h"
#include "transforms/src/transpose/cotangent.h"
#include "transforms/src/transpose/transpose.h"

namespace weft::transforms {

/// An equation's inputs: the value of each that is known, and the cotangent of each that is linear.
struct Inputs {
  ir::Arrays values;
  std::vector<Cotangent*> cotangents;

  bool is_linear(int i) const { return cotangents[i] != nullptr; }
  ir::Mask linear() const;
  const Type& type(int i) const { return is_linear(i) ? cotangents[i]->type() : values[i].type(); }
  ir::Types types() const;
  Inputs part(int begin, int end) const;
  Inputs part(int begin) const { return part(begin, ir::count(values)); }

  /// Adds to the cotangent of each input that is linear.
  void add(int i, const Array& ct) const;
  void add(const ir::Arrays& cts) const;
  /// Takes the flagged inputs' sums so far, for a body to add to. `add` puts them back.
  ir::Arrays take_sums(const ir::Mask& flags) const;
};

/// A use of a transposed graph. Each list is as long as the graph's params or its results.
struct Pullback {
  ir::GraphPtr graph;
  ir::Arrays values;  // empty where a param is linear
  ir::Arrays sums;
  ir::Arrays cts;

  DerivativeGraph transposed() const;
  ir::Arrays arguments() const { return compact(ir::join(values, sums, cts)); }
  /// Records the transposed graph's equations, and returns the params' cotangents.
  ir::Arrays run_inline() const;
};

void transpose_map(const ir::MapAttrs& attrs, const Inputs& in, Cotangent& output);
void transpose_dot(const ir::DotAttrs& attrs, const Inputs& in, const Array& ct);
void transpose_reduce(const ir::ReduceAttrs& attrs, const Inputs& in, const Array& ct);
/// For views and gathers, through which a sparse cotangent stays sparse.
void transpose_read(const ir::Primitive& read, const Inputs& in, Cotangent& output);
void transpose_concat(int axis, const Inputs& in, const Array& ct);
void transpose_scatter(const ir::IndexAttrs& attrs, const Inputs& in, const Array& ct);

void transpose_call(const ir::Primitive& call, const Inputs& in, const ir::Arrays& cts);
void transpose_cond(const ir::Primitive& cond, const Inputs& in, const ir::Arrays& cts);
void transpose_scan(const ir::Primitive& loop, const Inputs& in, const ir::Arrays& cts);
void transpose_associative_scan(const ir::Primitive& loop, const Inputs& in, const ir::Arrays& cts);
void transpose_while(const ir::Primitive& loop, const Inputs& in, const ir::Arrays& cts);

/// The flagged cotangents of a body, as a loop or a branch passes them on.
struct Passed {
  ir::Mask flags;
  ir::Types types;  // of those that are flagged

  Passed() = default;
  /// Those that have a width, for values of `all` types.
  Passed(const Widths& widths, const ir::Types& all);

  /// The flagged ones of `cts`, as real arrays of their types.
  ir::Arrays pack(const ir::Arrays& cts) const;
};

/// What a transposed scan or while loop carries: the sums for the original's linear consts, and
/// then the cotangents of its carry, if they are ever nonzero. `linear` flags the step's params.
Passed carried_cotangents(const ir::Primitive& loop, const ir::Mask& linear, const Inputs& consts,
                          const ir::Arrays& cts);

}  // namespace weft::transforms
