// The rules of `checked`. Each records an equation as it is, and beside it the marks of its
// outputs; see Note [Marks].
#pragma once

#include "ir/src/core/origin.h"
#include "transforms/src/check/marks.h"

namespace weft::transforms {

/// One run of an equation.
struct Visit {
  const Timeline& timeline;
  const ir::Graph& graph;
  const ir::Equation& equation;
  Moment start;

  /// Marks for a fault that begins here, in each element of `shape`.
  Array marks(const Shape& shape, Cause cause) const;
  /// Where `bodies[body]` starts in the first trip.
  Moment body_start(int body) const;
};

/// What the effects in some part of a program have seen.
struct Alarm {
  /// A scalar: the earliest fault that reached an effect, or assertion that failed. Empty if the
  /// part has no effects.
  Array mark;
  /// The operands of each assertion in the part, in order. Those of the one that `mark` names are
  /// as they were when it failed, in the lane where it did.
  ir::Arrays witnesses;

  /// Of this part followed by another.
  void append(const Alarm& next);
};

/// The types of the witnesses of one equation.
ir::Types witness_types(const ir::Graph& graph, const ir::Equation& equation);
ir::Types witness_types(const ir::Graph& graph);

struct Outcome {
  MarkedList results;
  Alarm alarm;
};

/// Which of a list of values have marks, for passing them to and from a graph as plain arrays.
struct Layout {
  ir::Mask marked, lasting;

  static Layout of(const MarkedList& list);
  /// The values, and then the marks of those that are `marked`.
  ir::Arrays pack(const MarkedList& list) const;
  /// The inverse, which ignores any arrays after `packed_size`.
  MarkedList unpack(const ir::Arrays& packed) const;
  int packed_size() const;
};

/// A graph that computes marks too:
///   (the mark of its first moment, packed params...) -> (packed results..., alarm, witnesses...)
/// The last two are there only if the graph had effects.
struct Instrumented {
  ir::GraphPtr graph;
  Layout results;

  Outcome unpack(const ir::Arrays& out) const;
};

Instrumented instrument(const Timeline& timeline, const ir::Graph& graph, const Layout& params);
/// Records the equations of `instrument` in the current trace.
Outcome inline_instrumented(const Timeline& timeline, const ir::Graph& graph, const Moment& start,
                            const MarkedList& in);

// A first-order rule is given the equation's output `y`, and returns it with its marks.
Marked mark_map(const Visit& visit, const MarkedList& in, const Array& y);
Marked mark_reduce(const Visit& visit, const Marked& x, const Array& y);
Marked mark_dot(const Visit& visit, const MarkedList& in, const Array& y);
Marked mark_argsort(int axis, const Marked& x, const Array& y);
/// For an op whose inside is not known: any input may reach any element.
Marked mark_opaque(const Visit& visit, const MarkedList& in, const Array& y);
Marked mark_collective(const Visit& visit, const MarkedList& in, const Array& y);
Marked mark_gather(const Visit& visit, const MarkedList& in, const Array& y);
Marked mark_scatter(const Visit& visit, const MarkedList& in, const Array& y);

/// Lasting marks for the elements of the integer `index` that are not in [0, size).
Array marks_outside(const Visit& visit, const Array& index, std::int64_t size);

Outcome check_scan(const Visit& visit, const MarkedList& in);
Outcome check_while(const Visit& visit, const MarkedList& in);
Outcome check_associative_scan(const Visit& visit, const MarkedList& in);
Outcome check_cond(const Visit& visit, const MarkedList& in);
Outcome check_call(const Visit& visit, const MarkedList& in);
Outcome check_custom(const Visit& visit, const MarkedList& in);
Alarm check_effect(const Visit& visit, const MarkedList& in);

}  // namespace weft::transforms
