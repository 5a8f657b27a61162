// The messages of prints and assertions: text with {} for each array, and {{ and }} for braces.
#pragma once

#include <string>
#include <string_view>

#include "ir/src/array/value.h"

namespace weft::ir {

/// Fails unless the format is well formed and has a place for each of `num_arrays`.
void check_format(std::string_view format, int num_arrays);

/// The format must have been checked.
std::string fill_in(std::string_view format, const Arrays& arrays);

}  // namespace weft::ir
