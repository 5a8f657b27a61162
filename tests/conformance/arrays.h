// Between the arrays that a case describes and the library's.
#pragma once

#include <weft/array.h>

#include <optional>
#include <string>

#include "case.h"

namespace weft::conformance {

Array decode(const ArraySpec& spec);

/// How `got` first departs from `want`, if it does.
std::optional<std::string> difference(const Array& got, const ArraySpec& want, double tolerance);

}  // namespace weft::conformance
