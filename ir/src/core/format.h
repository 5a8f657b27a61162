// The messages of prints and assertions: text with {} for each array, and {{ and }} for braces.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::ir {

/// Fails unless the format is well formed and has a place for each of `num_arrays`.
void check_format(std::string_view format, int num_arrays);

/// The text before, between and after the places.
std::vector<std::string> literal_parts(std::string_view format);

}  // namespace weft::ir
