// The IR's text form, which docs/ir.md specifies.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/src/trace/trace.h"

namespace weft::ir {

/// New ops and attributes do not change it, as older text still means the same.
inline constexpr int kTextVersion = 1;

/// Whether each equation is followed by its source line and its origin.
enum class Sources : std::uint8_t { kHide, kShow };

/// The whole function, with the version and its captures. It prints even what cannot be stored.
std::string print(const Traced& function, Sources sources);

/// Users' own primitives, which text refers to by name.
using Extensions = std::vector<ExtensionPtr>;

/// The text is not trusted. An error begins with its line and column.
Traced parse(std::string_view text, const Extensions& extensions);

/// For Graphviz.
std::string print_dot(const Traced& function);

}  // namespace weft::ir
