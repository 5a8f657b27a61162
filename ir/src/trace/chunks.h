// Cutting a long axis into chunks, for a scan to run over.
#pragma once

#include <cstdint>

#include "ir/src/trace/trace.h"

namespace weft::ir {

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// The longest divisor of `total` that is over half of `preferred` and at most all of it, which
/// saves compiling a shorter last piece; or `preferred` if there is none.
std::int64_t even_chunk(std::int64_t total, std::int64_t preferred);

/// An axis of `total` entries, as `count` chunks of `length` and a rest. The rest is what a scan
/// comes to last: with `reverse`, the first entries.
struct Chunks {
  std::int64_t total = 0, length = 1;
  bool reverse = false;
  std::int64_t count = total / length;

  std::int64_t rest() const { return total - count * length; }
  std::int64_t start() const { return reverse ? rest() : 0; }
  std::int64_t rest_start() const { return reverse ? 0 : count * length; }

  /// The chunks of `x`, as [count, ..., length, ...].
  Array split(const Array& x, int axis = 0) const;
  Array rest_of(const Array& x, int axis = 0) const;
  /// The inverse of the two. `last` is read only if there is a rest.
  Array join(const Array& chunks, const Array& last = {}, int axis = 0) const;

  /// Scans the first axis of `xs`. `run(steps, carry..., xs...) -> (carry..., ys...)` takes a chunk
  /// or the rest.
  Arrays scan(const Arrays& carry, const Arrays& xs,
              absl::FunctionRef<Arrays(std::int64_t, const Arrays&)> run,
              const Checkpointing& checkpoint = {}) const;
};

}  // namespace weft::ir
