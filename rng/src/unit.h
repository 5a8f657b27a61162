// From uniform bits to floats in [0, 1), which every sampler of a real number starts from.
//
// A half type has too few floats to invert a distribution with, so it is drawn in f32 and rounded.
#pragma once

#include <weft/array.h>

#include "ir/src/ops/operands.h"

namespace weft::random {

/// The shape of a draw with these parameters.
Shape draw_shape(const Shape& shape, ir::Operands parameters);
/// The same for a draw of vectors, whose parameters have their length last.
Shape vectors_shape(const Shape& shape, const Operand& parameters);
/// The dtype in which floats of `dtype` are drawn. Fails if it is no float.
DType draw_dtype(DType dtype);

/// The multiples of epsilon in [0, 1), equally likely, in f32 or f64.
Array unit(const Operand& key, const Shape& shape, DType dtype);

/// The same from the bits of a draw: f32 from u32, and f64 from u64.
Array unit_of(const Array& bits);
/// What the bits that `unit_of` drops would have added to it: less than epsilon.
Array dropped_from_unit(const Array& bits);

/// -log(u) for a unit, of which 0 stands for the middle of its step.
Array waiting_time(const Array& u);

}  // namespace weft::random
