// What derivatives are written with, and how a composite brings its own.
//
// The derivative of a formula that is accurate need not be: its terms may cancel, or overflow on
// the way. Such a composite states its derivative, and its value is then never differentiated.
#pragma once

#include <vector>

#include "ir/src/trace/build.h"

namespace weft::ir {

/// The level of the library's own custom rules. Users' rules nest up to here, and no further.
inline constexpr int kLibraryLevel = 32;

/// A product in which zero wins, so that a zero tangent stays zero against an infinite slope.
inline Array scale(const Array& a, const Array& b) { return ir::map(ScalarOp::kScale, {a, b}); }
/// scale(a, 1 / b), without the reciprocal, which may overflow where the quotient does not.
inline Array unscale(const Array& a, const Array& b) { return ir::map(ScalarOp::kUnscale, {a, b}); }

/// From the operands, the result and the operands' tangents to the result's tangent.
using TangentFn = absl::FunctionRef<Array(const Arrays& x, const Array& y, const Arrays& dx)>;

/// `value(x)`, with `tangent` as its derivative at every order. Neither may capture an array.
Array with_tangent(const Arrays& x, absl::FunctionRef<Array(const Arrays&)> value,
                   TangentFn tangent);

/// The same for a function with several results.
using TangentsFn = absl::FunctionRef<Arrays(const Arrays& x, const Arrays& y, const Arrays& dx)>;
Arrays with_tangents(const Arrays& x, ArrayFn values, TangentsFn tangents);

/// `maps[0](args)`, as a kLinear with those bodies; see Note [Custom rules]. They may capture.
Arrays linear_call(std::vector<Traced> maps, const Arrays& args);

using Formula = Array (*)(const Array&);

/// An elementwise function of `x`, given as its value and then its derivatives in order. Higher
/// ones come from differentiating the last.
Array with_slopes(const Array& x, const std::vector<Formula>& formulas);

}  // namespace weft::ir
