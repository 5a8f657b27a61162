// Functions as text: one process traces and saves, and another loads, transforms and runs.
#pragma once

#include <weft/function.h>
#include <weft/primitive.h>

#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// As `to_string`, with each equation's source line. Throws for what `parse_function` could not
/// bring back: a callback, or a captured value of another trace.
WEFT_API std::string to_text(const Function& function, Location where = Location::here());

/// Reads what `to_text` or `to_string` gave, in this release or an earlier one. The text refers to
/// custom primitives by name, and finds them in `primitives`.
WEFT_API Function parse_function(std::string_view text,
                                 const std::vector<CustomPrimitive>& primitives = {},
                                 Location where = Location::here());

/// The same through a file. Saving is atomic, as in <weft/files.h>.
WEFT_API void save_function(const std::string& path, const Function& function,
                            Location where = Location::here());
WEFT_API Function load_function(const std::string& path,
                                const std::vector<CustomPrimitive>& primitives = {},
                                Location where = Location::here());

/// As `save_function`, but large captured arrays go in PATH.safetensors, where `load_function`
/// looks for them.
WEFT_API void save_function_and_weights(const std::string& path, const Function& function,
                                        Location where = Location::here());

/// A drawing, for Graphviz's `dot`.
WEFT_API std::string to_dot(const Function& function);

}  // namespace weft
