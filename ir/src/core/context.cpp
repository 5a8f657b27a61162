#include "ir/src/core/context.h"

#include <absl/strings/escaping.h>

#include <cerrno>
#include <system_error>

namespace weft::ir {

std::string excerpt(std::string_view text) {
  constexpr std::size_t kMaxLength = 120;
  const std::string start(text.substr(0, kMaxLength));
  return cat("\"", absl::Utf8SafeCHexEscape(start), text.size() > kMaxLength ? "...\"" : "\"");
}

void fail_with_errno(const char* action) {
  const int cause = errno;
  fail("cannot ", action, ": ", std::generic_category().message(cause), ".");
}

}  // namespace weft::ir
