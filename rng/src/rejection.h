// Samplers that try until they succeed.
//
// Each element has a key of its own, and a trial's bits depend only on that key and the trial's
// number. So a sampler is written for one element, and gives the same bits in any batch. They
// compute in f64 whatever they return.
#pragma once

#include <weft/array.h>

#include <utility>

#include "ir/src/ops/operands.h"

namespace weft::random {

/// `draw(key, parameters)` for each element of `shape`. The parameters are f64 scalars.
Array for_each_element(const char* name, const Operand& key, const Shape& shape,
                       const ir::Arrays& parameters,
                       absl::FunctionRef<Array(const Array&, const ir::Arrays&)> draw);

/// Draw number `index` of an element's key: uniform, and neither 0 nor 1.
Array open_unit(const Array& key, const Operand& index);

/// From two open units to a candidate, and whether it is accepted.
using Trial = absl::FunctionRef<std::pair<Array, Array>(const Array&, const Array&)>;

/// The first candidate that is accepted, or unless `is_wanted`, 0. Trials leave draw 0 unused.
Array first_accepted(const Array& key, const Array& is_wanted, Trial trial);

/// A parameter as f64. If it is a C++ number, it must be in the domain that `wanted` describes.
Array parameter(const Operand& given, const char* wanted, bool (*is_valid)(double));

}  // namespace weft::random
