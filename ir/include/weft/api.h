#pragma once

/// Marks what the shared library exports.
#define WEFT_API __attribute__((visibility("default")))
