// The IR's text form, which docs/ir.md specifies.
#pragma once

#include <cstdint>
#include <functional>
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
/// A capture that has one of the `names`, which may be empty, has that in place of its elements.
std::string print(const Traced& function, Sources sources,
                  const std::vector<std::string>& names = {});

/// Users' own primitives, which text refers to by name.
using Extensions = std::vector<ExtensionPtr>;

/// The text is not trusted. An error begins with its line and column.
/// `find` gives the arrays that it names.
Traced parse(std::string_view text, const Extensions& extensions,
             const std::function<Array(const std::string&)>& find = {});

/// For Graphviz.
std::string print_dot(const Traced& function);

}  // namespace weft::ir
