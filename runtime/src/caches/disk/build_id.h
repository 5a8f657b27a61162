#pragma once

#include <string_view>

namespace weft::runtime {

/// The linker's hash of the binary that holds this library, LLVM included. Empty if it made none.
std::string_view build_id();

}  // namespace weft::runtime
