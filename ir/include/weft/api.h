#pragma once

#if __cplusplus < 202002L
#error "weft needs C++20 or later: compile with -std=c++20."
#endif

/// Marks what the shared library exports.
#define WEFT_API __attribute__((visibility("default")))

/// The reason that [[nodiscard]] gives.
#define WEFT_KEEP_RESULT "nothing is changed in place: assign the result, as in x = f(x)"
