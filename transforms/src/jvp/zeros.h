// Symbolic zeros. A tangent or cotangent that is known to be zero is an empty Array, and is neither
// computed nor passed: graphs take and return only the others, and a Mask says which those are.
#pragma once

#include "ir/src/trace/build.h"

namespace weft::transforms {

/// A graph that returns only those of its nominal derivatives that are flagged.
struct DerivativeGraph {
  ir::GraphPtr graph;
  ir::Mask nonzero;
};

ir::Mask nonzero(const ir::Arrays& values);
/// Leaves the zeros out.
ir::Arrays compact(const ir::Arrays& values);
/// Puts `values` at the flagged positions, and zeros at the others.
ir::Arrays spread(const ir::Arrays& values, const ir::Mask& flags);

/// Real arrays in place of the zeros.
Array materialize(const Array& value, const Type& type);
ir::Arrays materialize(const ir::Arrays& values, const ir::Types& types);
/// The flagged values, materialized.
ir::Arrays materialize(const ir::Arrays& values, const ir::Types& types, const ir::Mask& flags);

/// a + b, of which either may be zero.
Array plus(const Array& a, const Array& b);

/// Which of the types have derivatives.
ir::Mask inexact(const ir::Types& types);
/// The values, with zeros in place of those that are not inexact.
ir::Arrays only_inexact(const ir::Arrays& values);

ir::Mask either(ir::Mask a, const ir::Mask& b);

}  // namespace weft::transforms
