// Errors that say which file, and which part of it, they are about.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "ir/src/core/diagnostics.h"

namespace weft::ir {

/// Runs `f`, putting `subject` before the message of any Error that it throws. A subject that is a
/// function is called only then.
template <class Subject, class F>
auto concerning(const Subject& subject, F&& f) {
  try {
    const SiteOverride unprefixed;
    return f();
  } catch (const Error& error) {
    if constexpr (std::is_invocable_v<Subject>) {
      fail(subject(), ": ", error.what());
    } else {
      fail(subject, ": ", error.what());
    }
  }
}

/// Text from outside, fit for a message: in quotes, escaped, and cut short if it is long.
std::string excerpt(std::string_view text);

/// Fails with "cannot ACTION: " and what errno says.
[[noreturn]] void fail_with_errno(const char* action);

}  // namespace weft::ir
