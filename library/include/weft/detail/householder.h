// QR in LAPACK's form, for front ends whose programs ask for that.
#pragma once

#include <weft/array.h>

#include <vector>

namespace weft::detail {

/// As geqrf: R with the reflections' vectors below its diagonal, and then their scales.
WEFT_API std::vector<Array> householder(const Operand& a);

}  // namespace weft::detail
