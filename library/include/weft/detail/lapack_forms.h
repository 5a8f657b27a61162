// Factorisations in LAPACK's forms, for front ends whose programs ask for those.
#pragma once

#include <weft/array.h>

#include <vector>

namespace weft::detail {

/// As geqrf: R with the reflections' vectors below its diagonal, and then their scales.
WEFT_API std::vector<Array> householder(const Operand& a);

/// As getrf: U with L below its diagonal; and then the row of `a` that each row came from.
WEFT_API std::vector<Array> packed_lu(const Operand& a);

}  // namespace weft::detail
