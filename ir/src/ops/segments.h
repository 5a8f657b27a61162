#pragma once

#include "ir/src/trace/build.h"

namespace weft::ir {

/// `base`, with each of `rows` combined into the row at its place, by kMul, kMax or kMin. A place
/// past the last row is dropped, and none is negative.
Array combine_rows(ScalarOp op, const Array& base, const Array& rows, const Array& places);

}  // namespace weft::ir
