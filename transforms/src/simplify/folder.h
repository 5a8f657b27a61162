// The forward half of simplification.
//
// A graph is rebuilt one equation at a time. Each goes through a rule that looks at how its
// operands were made, and may emit something cheaper instead. Operands are already folded, so a
// rule looks back one step, and one pass is enough. Every rule is exact: it holds for NaN,
// infinities and signed zeros, and keeps the derivative. x - x and x * 0 therefore stay.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <optional>

#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"

namespace weft::transforms {

/// How a value was made.
struct Definition : ir::Primitive {
  ir::Arrays inputs;
  Shape ends;  // of a kConcat: where each part stops along the axis
};

/// Records equations in the current trace, in which it must have been made.
class Folder {
 public:
  /// As ir::bind, after folding and merging with an equal equation.
  ir::Arrays emit(const ir::Primitive& primitive, const ir::Arrays& inputs);
  ir::Arrays emit(const ir::Graph& graph, const ir::Arrays& arguments);

  Array constant(const ir::Literal& value);
  Array broadcast(const Array& x, const Shape& shape, const ir::AxisList& axes);
  Array reshape(const Array& x, const Shape& shape);
  Array transpose(const Array& x, const ir::AxisList& axes);
  Array slice(const Array& x, const ir::SliceAttrs& attrs);
  Array zeros(const Type& type);

  /// The definition of `x`, if `op` made it.
  const Definition* made_by(ir::Op op, const Array& x) const;
  /// The one value of all the elements of `x`, if it is a constant or a broadcast of one.
  std::optional<ir::Literal> uniform_value(const Array& x) const;

  /// For use while tracing a body: `x`, with the constant, iota or broadcast that made it repeated
  /// inside the body, so that it need not be stored to be passed in.
  Array sink(const Array& x) const;

 private:
  ir::Arrays fold(const ir::Primitive& primitive, const ir::Arrays& inputs);
  Array record(const ir::Primitive& primitive, const ir::Arrays& inputs);

  absl::flat_hash_map<ir::Fingerprint, ir::Arrays> emitted_;
  absl::flat_hash_map<ir::Var, const Definition*> definition_of_;
  std::deque<Definition> definitions_;  // a deque, since rules hold pointers while they emit
  int slice_depth_ = 0;
};

/// Whether each run of the equation must stay a run of its own, neither merged with an equal one
/// nor moved out of a loop. That is so for effects; and a user's pullback need not be linear (it
/// may clip), so giving it the sum of two runs' cotangents would change the derivative.
bool must_repeat(const ir::Primitive& primitive);

/// A traced value's number, which tells it from the others of its trace.
inline ir::Var var_of(const Array& x) { return ir::Value::of(x).var; }

// A first-order rule returns what replaces the equation, or nothing to keep it.
using Replacement = std::optional<Array>;

Replacement fold_map(Folder& folder, const ir::Primitive& map, const ir::Arrays& in);
Replacement fold_broadcast(Folder& folder, const ir::BroadcastAttrs& attrs, const Array& x);
Replacement fold_reshape(Folder& folder, const Shape& shape, const Array& x);
Replacement fold_transpose(Folder& folder, const ir::AxisList& axes, const Array& x);
Replacement fold_slice(Folder& folder, const ir::SliceAttrs& attrs, const Array& x);
Replacement fold_concat(Folder& folder, int axis, const ir::Arrays& parts);
Replacement fold_dot(Folder& folder, ir::DotAttrs attrs, ir::Arrays in);
Replacement fold_gather(Folder& folder, const ir::Primitive& gather, const ir::Arrays& in);
Replacement gather_from_whole(Folder& folder, const ir::IndexAttrs& attrs, const ir::Arrays& in);
Replacement fold_scatter(Folder& folder, const ir::IndexAttrs& attrs, const ir::Arrays& in);

// These may leave operands and outputs that nothing uses, for `prune` to drop.
ir::Arrays fold_scan(Folder& folder, const ir::Primitive& loop, const ir::Arrays& in);
ir::Arrays fold_while(Folder& folder, const ir::Primitive& loop, const ir::Arrays& in);
ir::Arrays fold_cond(Folder& folder, const ir::Primitive& cond, const ir::Arrays& in);
ir::Arrays fold_remat(const Folder& folder, const ir::Primitive& remat, const ir::Arrays& in);
ir::Arrays fold_call(const ir::Primitive& call, const ir::Arrays& in);
/// For an equation whose signature must stay: simplifies bodies[0] and nothing else.
ir::Arrays fold_inside(ir::Primitive primitive, const ir::Arrays& in);

}  // namespace weft::transforms
