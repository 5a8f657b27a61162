#include "ir/src/core/format.h"

#include <vector>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft::ir {

std::vector<std::string> literal_parts(std::string_view format) {
  std::vector<std::string> parts(1);
  for (std::size_t i = 0; i < format.size(); ++i) {
    const std::string_view pair = format.substr(i, 2);
    if (pair == "{}") {
      parts.emplace_back();
      ++i;
    } else if (pair == "{{" || pair == "}}") {
      parts.back() += format[i++];
    } else if (format[i] == '{' || format[i] == '}') {
      fail("the format \"", format, "\" has a stray brace at position ", i, ".\n",
           "  Write {} for an array, and {{ or }} for a brace.");
    } else {
      parts.back() += format[i];
    }
  }
  return parts;
}

void check_format(std::string_view format, int num_arrays) {
  if (const int places = count(literal_parts(format)) - 1; places != num_arrays) {
    fail("the format \"", format, "\" has ", places, " places for ", num_arrays, " arrays.\n",
         "  Write one {} for each.");
  }
}

}  // namespace weft::ir
